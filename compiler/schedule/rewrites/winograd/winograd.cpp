#include "compiler/schedule/rewrites/winograd/winograd.h"

#include <cmath>
#include <functional>

#include "compiler/schedule/edit_kernel.h"
#include "compiler/schedule/rewrites/winograd/tiled_convolution.h"

namespace hone {
namespace {

// The transforms of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2015),
// written with their common terms shared. Those of size 6 serve F(4, 3) and F(2, 5) alike. Those of
// size 5 are for a stride of 2: F(2, 2) on the even elements, and plain products of the odd ones.
// Each maps one row or column of a tile to another.
using Line = std::vector<Expr>;

// Size 6 evaluates at 0, at infinity, and at these points and their negatives. With the paper's 1
// and 2, the largest errors are three to four times as large.
constexpr double near = 0.625;
constexpr double far = 1.5;

Expr times(double factor, const Expr& value) { return float_constant(DType::f32, factor) * value; }

Line transform_image(const Line& d) {
  if (d.size() == 4) return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  if (d.size() == 5) return {d[0] - d[2], d[1], d[2], d[3], d[4] - d[2]};
  // The factor that vanishes at a point and its negative, from the element `i` on.
  const auto without = [&](double point, size_t i) {
    return times(-point * point, d[i]) + d[i + 2];
  };
  return {times(-near * near, without(far, 0)) + without(far, 2),
          times(near, without(far, 1)) + without(far, 2),
          times(-near, without(far, 1)) + without(far, 2),
          times(far, without(near, 1)) + without(near, 2),
          times(-far, without(near, 1)) + without(near, 2),
          times(-near * near, without(far, 1)) + without(far, 3)};
}

Line transform_weights(const Line& g, int size) {
  if (size == 5) return {g[0], g[1], g[0] + g[2], g[1], g[2]};
  // Integers cannot be halved, so these are twice the usual ones.
  if (is_integer(g[0]->dtype))
    return {g[0] + g[0], g[0] + g[1] + g[2], g[0] - g[1] + g[2], g[2] + g[2]};
  // The weights as a polynomial, at x and at -x.
  const auto at = [&](double x, double scale) {
    Line parts{g[0], times(x, g[1])};
    for (size_t i = 2; i < g.size(); ++i) parts[i % 2] = parts[i % 2] + times(std::pow(x, i), g[i]);
    return Line{times(scale, parts[0] + parts[1]), times(scale, parts[0] - parts[1])};
  };
  if (size == 4) return {g[0], at(1, 0.5)[0], at(1, 0.5)[1], g[2]};
  constexpr double gap = far * far - near * near;
  const Line inner = at(near, -0.5 / (near * near * gap));
  const Line outer = at(far, 0.5 / (far * far * gap));
  const Expr at_zero = times(1 / (near * near * far * far), g[0]);
  return {at_zero, inner[0], inner[1], outer[0], outer[1], g.back()};
}

Line transform_products(const Line& m, int tile) {
  if (m.size() == 5) return {m[0] + m[1] + m[2], m[2] + m[3] + m[4]};
  const Line inner{m[1] + m[2], m[1] - m[2]};
  if (m.size() == 4) return {m[0] + inner[0], inner[1] - m[3]};
  const Line outer{m[3] + m[4], m[3] - m[4]};
  Line results{m[0] + inner[0] + outer[0]};
  for (int i = 1; i < tile; ++i) {
    const Expr from_inner = times(std::pow(near, i), inner[i % 2]);
    results.push_back(times(std::pow(far, i), outer[i % 2]) +
                      (i + 1 == tile ? from_inner + m[5] : from_inner));
  }
  return results;
}

/// Unrolling the axis of `which` makes the selects vanish.
Expr choose(const Expr& which, const Line& values) {
  Expr result = values.back();
  for (size_t i = values.size() - 1; i-- > 0;) {
    result = select(equal(which, static_cast<int64_t>(i)), values[i], result);
  }
  return result;
}

/// The element at (`row`, `column`) of a `size` by `size` tile, transformed in both directions.
Expr transform_tile(int size, const std::function<Expr(int, int)>& element,
                    const std::function<Line(const Line&)>& transform, const Expr& row,
                    const Expr& column) {
  Line across;
  for (int j = 0; j < size; ++j) {
    Line down;
    for (int i = 0; i < size; ++i) down.push_back(element(i, j));
    across.push_back(choose(row, transform(down)));
  }
  return choose(column, transform(across));
}

class WinogradStages {
 public:
  WinogradStages(const Kernel& kernel, const TiledConvolution& conv)
      : kernel_(kernel),
        conv_(conv),
        is_exact_(is_integer(conv.image->dtype)),
        a_{fresh_name(kernel, "a"), conv.size},
        b_{fresh_name(kernel, "b"), conv.size} {}

  /// The last stage holds the convolution's result, channels last.
  std::vector<Stage> build() const {
    const Stage tiles = transformed_tiles();
    const Stage weights = transformed_weights();
    const Stage products{
        fresh_name(kernel_, "products"),
        conv_.batched({conv_.rows, conv_.columns, a_, b_, conv_.k}),
        widened(DType::i32, element_of(tiles)) * widened(DType::i32, element_of(weights)),
        Stage::Kind::reduce,
        Combiner::sum,
        {conv_.c}};
    return {conv_.padded, tiles, weights, products, result(products)};
  }

 private:
  Expr widened(DType type, const Expr& value) const {
    return is_exact_ ? cast(type, value) : value;
  }

  Stage transformed_tiles() const {
    const std::string& h = conv_.h.name;
    const std::string& w = conv_.w.name;
    const auto element = [&](int i, int j) {
      return widened(DType::i16, element_of(conv_.padded, {{h, variable(h) * conv_.step + i},
                                                           {w, variable(w) * conv_.step + j}}));
    };
    return {
        fresh_name(kernel_, "tiles"), conv_.batched({conv_.rows, conv_.columns, a_, b_, conv_.c}),
        transform_tile(conv_.size, element, transform_image, variable(a_.name), variable(b_.name))};
  }

  Stage transformed_weights() const {
    const auto element = [&](int i, int j) {
      return widened(DType::i16, substitute(conv_.weights, {{conv_.r.name, i}, {conv_.s.name, j}}));
    };
    const auto transform = [&](const Line& g) { return transform_weights(g, conv_.size); };
    return {
        fresh_name(kernel_, "filters"), conv_.grouped({a_, b_, conv_.c, conv_.k}),
        transform_tile(conv_.window(), element, transform, variable(a_.name), variable(b_.name))};
  }

  Stage result(const Stage& products) const {
    const Expr h = variable(conv_.h.name);
    const Expr w = variable(conv_.w.name);
    const int tile = conv_.tile;
    const auto element = [&](int i, int j) {
      return element_of(products,
                        {{h->name, h / tile}, {w->name, w / tile}, {a_.name, i}, {b_.name, j}});
    };
    const auto transform = [&](const Line& m) { return transform_products(m, tile); };
    Expr value = transform_tile(conv_.size, element, transform, h % tile, w % tile);
    // The weights were doubled in each direction.
    if (is_exact_ && conv_.stride == 1)
      value = binary(Op::shift_right, value, integer_constant(DType::i32, 2));
    return {fresh_name(kernel_, "result"), conv_.batched({conv_.h, conv_.w, conv_.k}), value};
  }

  const Kernel& kernel_;
  const TiledConvolution& conv_;
  bool is_exact_;  ///< Bytes are transformed in `i16`, and their products summed in `i32`.
  Axis a_, b_;     ///< Within a transformed tile.
};

Kernel with_winograd(const Kernel& kernel, const TiledConvolution& conv) {
  const Stage& direct = kernel.stages[conv.stage];
  const std::vector<Stage> stages = WinogradStages(kernel, conv).build();
  Kernel result = kernel;
  result.stages[conv.stage] = {direct.name, direct.axes, element_of(stages.back())};
  result.stages.insert(result.stages.begin() + static_cast<ptrdiff_t>(conv.stage), stages.begin(),
                       stages.end());
  return inline_stage(result, direct.name);
}

/// Sums on the way may wrap around, as long as four times each result fits in `i32`.
bool fits_in_i32(const Convolution& conv) {
  const auto largest = [](const Expr& bytes) { return bytes->dtype == DType::u8 ? 255 : 128; };
  const int64_t most_channels = INT32_MAX / (4 * 9 * largest(conv.image) * largest(conv.weights));
  return conv.c.extent.as_integer().value_or(INT64_MAX) <= most_channels;
}

}  // namespace

std::optional<Kernel> apply_winograd(const Kernel& kernel, int tile) {
  const std::optional<TiledConvolution> conv = tile_convolution(kernel, tile);
  return conv ? std::optional(with_winograd(kernel, *conv)) : std::nullopt;
}

std::optional<Kernel> apply_winograd_to_bytes(const Kernel& kernel) {
  const std::optional<TiledConvolution> conv = tile_convolution(kernel, 2, DType::i32);
  if (!conv || conv->window() != 3 || !fits_in_i32(*conv)) return std::nullopt;
  return with_winograd(kernel, *conv);
}

}  // namespace hone
