#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace hone {

/// Something outside the user's input failed: a full disk, a lost tracker. Exit status 1.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The user's input is at fault. The message gives the place, the cause and the way out.
/// Exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A bug in Hone. It is no `Error`, so code that handles failures does not swallow it.
class BrokenInvariant : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

[[noreturn]] void throw_broken_invariant(std::string_view what, const char* file, int line);

}  // namespace hone

/// Checks an invariant, in every build type.
#define HONE_CHECK(condition) \
  ((condition) ? void() : ::hone::throw_broken_invariant(#condition, __FILE__, __LINE__))

#define HONE_UNREACHABLE() ::hone::throw_broken_invariant("unreachable", __FILE__, __LINE__)
