#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace ptx {

/// Code that a GPU would refuse, whose result is undefined, or that the interpreter does not know.
struct Fault : std::runtime_error {
  template <typename... Args>
  explicit Fault(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace ptx
