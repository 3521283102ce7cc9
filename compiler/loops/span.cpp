#include "compiler/loops/span.h"

#include <algorithm>
#include <functional>

namespace hone {

Span whole_span(const Expr& extent) {
  Span span{0, extent, extent};
  if (const auto known = extent.as_integer()) span.sizes = {*known};
  return span;
}

Region whole_region(const std::vector<Axis>& axes) {
  Region region;
  for (const Axis& axis : axes) region.push_back(whole_span(axis.extent));
  return region;
}

Span settle(Span span, LoopBuilder& builder) {
  // More sizes than this are treated as unknown, since each one multiplies the code.
  constexpr size_t max_sizes = 3;
  std::vector<int64_t>& sizes = span.sizes;
  span.begin = builder.simplify(span.begin);
  span.capacity = simplify(span.capacity);
  span.extent = builder.simplify(span.extent);
  if (const auto known = span.extent.as_integer()) sizes = {*known};
  std::ranges::sort(sizes, std::greater());
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  if (sizes.size() > max_sizes) sizes.clear();
  if (sizes.empty()) {
    span.extent = builder.bind_index(span.extent, {0, bounds_of(span.capacity).high});
    return span;
  }
  span.capacity = sizes.front();
  span.extent = sizes.size() == 1 ? span.capacity
                                  : builder.bind_index(span.extent, {sizes.back(), sizes.front()});
  return span;
}

Span piece_of(const Span& span, int64_t step, const Expr& counter, LoopBuilder& builder) {
  Span piece{span.begin + counter * step,
             step == 1 ? Expr(1) : minimum(step, span.extent - counter * step), step};
  for (const int64_t size : span.sizes) {
    if (size >= step) piece.sizes.push_back(step);
    if (size % step != 0) piece.sizes.push_back(size % step);
  }
  return settle(piece, builder);
}

Expr stretched_steps_in(const Expr& extent, int64_t step) {
  return maximum((extent + step / 2) / step, minimum(extent, 1));
}

Span stretched_piece_of(const Span& span, int64_t step, const Expr& counter, LoopBuilder& builder) {
  const int64_t longest = 2 * step - step / 2 - 1;
  const Expr rest = span.extent - counter * step;
  return settle({span.begin + counter * step, select(less(longest, rest), step, rest), longest},
                builder);
}

Span remainder_of(const Span& span, int64_t step, LoopBuilder& builder) {
  Span rest{span.begin + span.extent / step * step, span.extent % step, step - 1, span.sizes};
  for (int64_t& size : rest.sizes) size %= step;
  return settle(rest, builder);
}

}  // namespace hone
