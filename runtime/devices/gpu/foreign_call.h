#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace hone::gpu {

/// How to launch a function that Hone did not write, and so does not follow its convention.
struct ForeignCall {
  struct Argument {
    static constexpr int32_t scalar = -1;

    int32_t buffer = scalar;  ///< Among the launch's.
    int64_t bytes = 0;        ///< Of the buffer, or of the scalar.
    uint64_t bits = 0;        ///< The scalar.

    bool operator==(const Argument&) const = default;
  };

  std::array<int64_t, 3> grid{1, 1, 1};  ///< In blocks.
  std::array<int64_t, 3> block{1, 1, 1};
  std::vector<Argument> arguments;

  bool operator==(const ForeignCall&) const = default;
};

}  // namespace hone::gpu
