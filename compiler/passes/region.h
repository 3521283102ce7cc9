#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace hone {

struct Kernel;

/// A part of a graph that a pass can treat in several ways, each of which gives ordinary kernels.
/// The pass says what the alternatives are, and its caller chooses.
struct Region {
  enum class Kind : uint8_t {
    layout,
    fusion,
    /// Its first alternative is "f32", and the others narrow. Each begins with the type that it
    /// narrows to, as "bf16" and "f16 weights" do, and the one that should be fastest comes first.
    precision,
  };

  Kind kind;
  /// Regions of one kind and name are decided together. A precision is named after the value that
  /// its product gives, and any other region by the `region_name` of its kernels.
  std::string name;
  std::vector<std::string> alternatives;  ///< At least two. The first is the default.

  bool operator==(const Region&) const = default;
};

/// The kernel's name and the extents of its stage of most axes, as in "conv_relu
/// 1x64x56x56x32x3x3". Layers that are alike have it in common.
std::string region_name(const Kernel& kernel);

/// Gives the number of the alternative to take.
using Chooser = std::function<size_t(const Region&)>;

inline size_t choose_default(const Region& /*region*/) { return 0; }

}  // namespace hone
