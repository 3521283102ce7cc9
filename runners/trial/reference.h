#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/tensor.h"

namespace hone {

/// Each byte of a float that nothing has written. It makes a NaN of every type.
inline constexpr std::byte unwritten_float{0xff};

/// A float element may differ from its reference by this share of the reference's size plus that
/// of a typical element, which outliers do not raise. `precision` is the narrowest float type that
/// it was computed with.
double tolerance_of(DType precision);

/// What one output should hold. Integers must be exact, and infinities and NaNs must match.
class Reference {
 public:
  Reference(Tensor expected, double tolerance);

  const Tensor& expected() const { return expected_; }

  /// Such a reference would agree with nearly any result.
  bool is_mostly_non_finite() const { return 2 * finite_count_ < expected_.element_count(); }

  /// Fills `output` with values that cannot pass for a result that was never written.
  void poison(const Tensor& output) const;

  /// From now on, each element may also be as far from its reference as it is in `other`.
  void allow(const Tensor& other);

  /// Describes the first element that is wrong, if one is.
  std::optional<std::string> find_mismatch(const Tensor& actual) const;

 private:
  bool agrees(const Tensor& actual, int64_t index) const;

  Tensor expected_;
  double tolerance_;
  double typical_ = 0;
  int64_t finite_count_ = 0;
  std::vector<double> allowed_;  ///< For each element; empty until `allow` is called.
};

}  // namespace hone
