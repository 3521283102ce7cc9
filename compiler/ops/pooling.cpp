#include "compiler/ops/pooling.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/simplify.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

/// The least room that the window has along an axis that is not empty.
int64_t least_room(const Slide& slide, const Expr& extent) {
  Ranges none_empty;
  for (const std::string& size : variables_of(extent)) none_empty[size] = {.low = 1};
  return bounds_of(slide.room(std::max<int64_t>(bounds_of(extent, none_empty).low, 1))).low;
}

/// The room is divided by the stride, and rounded toward zero.
Expr positions_if_short(const Slide& slide, const Expr& extent) {
  // Where this holds, a chain of pools does not double its extent's expression with each.
  const bool is_never_empty = least_room(slide, extent) > -slide.stride;
  const Expr rounded_up = (slide.room(extent) + slide.stride - 1) / slide.stride + 1;
  return simplify(maximum(slide.positions(extent), is_never_empty ? 1 : minimum(rounded_up, 1)));
}

/// An input, padded so that every window lies inside it.
class Windows {
 public:
  Windows(KernelBuilder& k, const TensorType& x, const Pool& pool, const Expr& fill) : pool_(pool) {
    require_rank("the input", x, pool.window.size() + 2);
    ImageIndex image = pool.layout.split(x.shape);
    Window reach = pool.window;
    for (size_t d = 0; d < reach.size(); ++d) {
      Slide& slide = reach[d];
      const Expr extent = image.spatial[d];
      if (pool.may_be_short(slide, extent)) {
        image.spatial[d] = positions_if_short(slide, extent);
        slide.after = maximum(slide.after, slide.span() - slide.before - extent);
        continue;
      }
      image.spatial[d] = slide.positions(extent, pool.round_up);
      if (!pool.round_up) continue;
      const Expr end = (image.spatial[d] - 1) * slide.stride + slide.span();
      slide.after = maximum(slide.after, end - slide.before - extent);
    }
    shape_ = pool.layout.arrange(image);
    source_ = padded(k, k.input("x", x), pool.layout, reach, fill);
  }

  const Shape& shape() const { return shape_; }

  Expr tap(const Index& i, const Index& r) const {
    ImageIndex pixel = pool_.layout.split(i);
    pixel.spatial = tap_position(pool_.window, pixel.spatial, r);
    return source_(pool_.layout.arrange(pixel));
  }

  Operand reduce(KernelBuilder& k, std::string name, Combiner combiner,
                 const std::function<Expr(const Expr&)>& term = std::identity()) const {
    return k.reduce(std::move(name), shape_, combiner, taps_of(pool_.window),
                    [&](const Index& i, const Index& r) { return term(tap(i, r)); });
  }

 private:
  Pool pool_;
  Shape shape_;
  Operand source_;
};

/// How many taps of the window at `position` lie in [low, high) of the padded axis.
Expr taps_within(const Slide& slide, const Expr& position, const Expr& low, const Expr& high) {
  const auto taps_below = [&](const Expr& limit) {
    return (limit - position * slide.stride + slide.dilation - 1) / slide.dilation;
  };
  return minimum(taps_below(high), slide.size) - maximum(taps_below(low), 0);
}

}  // namespace

bool Pool::may_be_short(const Slide& slide, const Expr& extent) const {
  return takes_short_input && !round_up && !slide.is_same && slide.stride > 1 && extent != 0 &&
         least_room(slide, extent) < 0;
}

Kernel max_pool(const TensorType& x, const Pool& pool) {
  KernelBuilder k("max_pool");
  const Windows windows(k, x, pool, identity_of(Combiner::max, x.dtype));
  return k.finish({windows.reduce(k, "y", Combiner::max)});
}

Kernel max_pool_with_indices(const TensorType& x, const Pool& pool, bool column_major) {
  KernelBuilder k("max_pool");
  const Windows windows(k, x, pool, identity_of(Combiner::max, x.dtype));
  const Operand y = windows.reduce(k, "y", Combiner::max);
  const Shape taps = taps_of(pool.window);
  const auto pixel_of = [&](const Index& i, const Index& r) {
    Index pixel = tap_position(pool.window, from(i, 2), r);
    for (size_t d = 0; d < pixel.size(); ++d) pixel[d] = pixel[d] - pool.window[d].before;
    return joined({i[0], i[1]}, pixel);
  };
  const Operand first =
      k.reduce("first", y.shape(), Combiner::min, taps, [&](const Index& i, const Index& r) {
        const Index pixel = pixel_of(i, r);
        Expr matches = equal(windows.tap(i, r), y(i)) | is_nan(windows.tap(i, r));
        for (size_t d = 2; d < pixel.size(); ++d)
          matches = matches & in_range(pixel[d], x.shape[d]);
        return select(matches, flatten_index(pixel, x.shape), max_value(DType::i64));
      });
  if (!column_major) return k.finish({y, first});
  return k.finish({y, k.map("places", y.shape(), [&](const Index& i) {
                     Index pixel = unflatten_index(first(i), x.shape);
                     Shape shape = x.shape;
                     std::reverse(pixel.begin() + 2, pixel.end());
                     std::reverse(shape.begin() + 2, shape.end());
                     return flatten_index(pixel, shape);
                   })});
}

Kernel average_pool(const TensorType& x, const Pool& pool, bool count_padding) {
  KernelBuilder k("average_pool");
  const Windows windows(k, x, pool, integer_constant(x.dtype, 0));
  const Operand total = windows.reduce(k, "total", Combiner::sum, widen_for_mean);
  const Shape extents = pool.layout.split(x.shape).spatial;
  return k.finish({k.map("y", windows.shape(), [&](const Index& i) {
    const Index position = pool.layout.split(i).spatial;
    Expr count = 1;
    for (size_t d = 0; d < extents.size(); ++d) {
      const Slide& slide = pool.window[d];
      const Expr end = slide.before + extents[d];
      const bool counts_border = count_padding || (slide.before == 0 && slide.after == 0);
      const Expr taps = counts_border ? taps_within(slide, position[d], 0, end + slide.after)
                                      : taps_within(slide, position[d], slide.before, end);
      const bool may_overhang = pool.round_up || (pool.may_be_short(slide, extents[d]) &&
                                                  !(count_padding && pool.pads_short_input));
      count = count * (counts_border && !may_overhang ? slide.size : taps);
    }
    return cast(x.dtype, divide(total(i), cast(total.dtype(), count)));
  })});
}

Kernel lp_pool(const TensorType& x, const Pool& pool, int64_t order) {
  require_float("the input", x);
  if (order < 1) throw InputError("the order must be positive, not {}", order);
  KernelBuilder k("lp_pool");
  const Windows windows(k, x, pool, integer_constant(x.dtype, 0));
  const Operand total = windows.reduce(
      k, "total", Combiner::sum, [&](const Expr& tap) { return power(abs(widen(tap)), order); });
  return k.finish({k.map("y", windows.shape(), [&](const Index& i) {
    const Expr root = like(total(i), 1 / static_cast<double>(order));
    return cast(x.dtype, order == 2 ? sqrt(total(i)) : power(total(i), root));
  })});
}

Kernel max_unpool(const TensorType& x, const TensorType& positions, const Expr& count) {
  KernelBuilder k("max_unpool");
  const Operand in = k.input("x", x);
  const Operand position = k.input("places", expect_shape("the indices", positions, x.shape));
  return k.finish({k.scatter(
      "y", {count}, [&](const Index&) { return integer_constant(x.dtype, 0); }, Combiner::replace,
      x.shape,
      [&](const Index& r) {
        return KernelBuilder::Update{{checked(cast(DType::i64, position(r)), count)}, in(r)};
      })});
}

}  // namespace hone::ops
