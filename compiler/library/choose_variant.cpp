#include "compiler/library/choose_variant.h"

#include <algorithm>

namespace hone {
namespace {

constexpr int64_t unit = 1 << 10;
/// Times an extent, this does not overflow.
constexpr int64_t farthest = int64_t{1} << 30;

}  // namespace

Expr distance_of(const vm::Variant& variant, const std::vector<Expr>& extents) {
  Expr ratio = unit;
  Expr is_own = integer_constant(DType::boolean, 1);
  Expr is_in_range = integer_constant(DType::boolean, variant.most_extents.empty() ? 0 : 1);
  for (size_t i = 0; i < variant.extents.size(); ++i) {
    const Expr own = std::max<int64_t>(variant.extents[i], 1);
    const Expr given = maximum(extents[i], 1);
    ratio = minimum(ratio * maximum(own, given) / minimum(own, given), farthest);
    is_own = is_own & equal(extents[i], variant.extents[i]);
    if (i >= variant.most_extents.size()) continue;
    is_in_range = is_in_range & less_equal(variant.least_extents[i], extents[i]) &
                  less_equal(extents[i], variant.most_extents[i]);
  }
  if (!variant.is_exact) return ratio;
  return select(is_own | is_in_range, (unit - 1) - (unit - 1) * unit / ratio, farthest + 1);
}

}  // namespace hone
