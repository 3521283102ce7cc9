#pragma once

#include <cstddef>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "runtime/base/file.h"

namespace hone {

/// The other end has gone, or a stop was requested.
struct ChannelClosed {};

/// One end of a socket between two processes that were forked from one another, and so agree on how
/// values lie in memory. Reading and writing throw `ChannelClosed`.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  /// Two connected sockets.
  static std::pair<int, int> make_sockets();

  /// Ends it for the other side, even if a forked process has inherited this one.
  void hang_up() const;

  /// A read gives up when `stop` is requested.
  void stop_on(std::stop_token stop) { stop_ = std::move(stop); }

  template <typename... Values>
  void write(const Values&... values) {
    (write_one(values), ...);
  }
  template <typename... Values>
  void read(Values&... values) {
    (read_one(values), ...);
  }

  void write_bytes(const void* data, size_t size);
  void read_bytes(void* data, size_t size);

  /// Passes an open descriptor to the other process.
  void write_descriptor(int descriptor);
  int read_descriptor();

 private:
  template <typename T>
  void write_one(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      write_bytes(&value, sizeof value);
    } else {
      static_assert(std::is_trivially_copyable_v<typename T::value_type>);
      write_one(value.size());
      write_bytes(value.data(), value.size() * sizeof value[0]);
    }
  }
  template <typename T>
  void read_one(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      read_bytes(&value, sizeof value);
    } else {
      size_t size = 0;
      read_one(size);
      value.resize(size);
      read_bytes(value.data(), size * sizeof value[0]);
    }
  }

  Descriptor socket_;
  std::stop_token stop_;
};

}  // namespace hone
