#pragma once

#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone::tuner {

/// What recorded trials of other problems have shown of an analytic model's error. It is a sum of
/// decision trees, whose text names the features that they test:
///
///     spills<0.5 -0.01 code<10 0.02 0.07
///
/// A test is followed by the tree for when it holds, then by the other. A number is a leaf.
class Prior {
 public:
  /// `features` names an estimate's features, in order. Throws `InputError` if the text is
  /// malformed, or tests a feature that is not among them.
  Prior(std::string_view text, std::span<const std::string> features);

  /// What to add to the logarithm of the estimated time.
  double correction(std::span<const float> features) const;

 private:
  /// The tree for a test that holds comes next.
  struct Node {
    float value = 0;  ///< A leaf's, or a test's threshold.
    uint32_t feature = 0;
    uint32_t otherwise = 0;  ///< 0 for a leaf.
  };

  void read_tree(std::istream& words, std::span<const std::string> features);

  std::vector<Node> nodes_;
  std::vector<uint32_t> roots_;
};

}  // namespace hone::tuner
