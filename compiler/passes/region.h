#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace hone {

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
  /// Tells it from the others of its kind. It is the name of a value, so it does not depend on what
  /// was chosen elsewhere.
  std::string name;
  std::vector<std::string> alternatives;  ///< At least two. The first is the default.

  bool operator==(const Region&) const = default;
};

/// Gives the number of the alternative to take.
using Chooser = std::function<size_t(const Region&)>;

inline size_t choose_default(const Region& /*region*/) { return 0; }

}  // namespace hone
