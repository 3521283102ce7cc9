#pragma once

#include <algorithm>
#include <cstdint>

namespace hone::vm {

/// Follows what calls need of some memory that is kept between them, and says when to give it back.
///
/// That is after a few calls in a row that needed at most half of it. Each time that the memory is
/// then needed again, the next wait is twice as long, so sizes that take turns soon keep it.
class Demand {
 public:
  static constexpr int64_t always_kept_bytes = 4 << 20;
  static constexpr int shortest_wait = 2;
  static constexpr int longest_wait = 64;

  void note(int64_t bytes) { this_call_ = std::max(this_call_, bytes); }

  /// The most that was needed since the memory was last given back.
  int64_t held_bytes() const { return std::max(held_, this_call_); }

  /// Whether to give all of it back now.
  bool end_call();

 private:
  int64_t this_call_ = 0;
  int64_t held_ = 0;
  int64_t given_back_ = 0;
  int small_calls_ = 0;
  int wait_ = shortest_wait;
};

}  // namespace hone::vm
