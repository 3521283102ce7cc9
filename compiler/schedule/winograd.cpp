#include <algorithm>
#include <cmath>
#include <functional>

#include "compiler/kernel/polynomial.h"
#include "compiler/schedule/nest.h"
#include "compiler/schedule/rewrites.h"

namespace hone {
namespace {

/// result[n..., k, h, w] = sum(image[n..., c, h * stride + r, w * stride + s] *
/// weights[g..., k, c, r, s]), in any layout.
struct Convolution {
  Expr image;
  Expr weights;
  std::vector<Axis> batch;
  std::vector<Axis> groups;  ///< Those of `batch` that the weights have too.
  Axis k, h, w, c, r, s;
  int stride;

  int window() const { return static_cast<int>(r.extent->integer); }
  /// How many of the image's rows a tile of results reads. Each transform has that many products.
  int span_of(int tile) const { return (tile - 1) * stride + window(); }
};

std::optional<Convolution> match_operands(const Stage& stage, const Expr& image,
                                          const Expr& weights, int stride) {
  const std::set<std::string> in_image = variables_of(image);
  const std::set<std::string> in_weights = variables_of(weights);
  std::vector<Axis> outputs;
  std::vector<Axis> positions;
  std::vector<Axis> windows;
  std::vector<Axis> channels;
  std::vector<Axis> batch;
  std::vector<Axis> groups;
  for (const Axis& axis : stage.axes) {
    const auto window = std::ranges::find_if(stage.inner_axes, [&](const Axis& inner) {
      const Expr sum = simplify(variable(axis.name) * stride + variable(inner.name));
      return (inner.extent == 3 || inner.extent == 5) && std::ranges::count(image->args, sum) == 1;
    });
    const bool has_weights = in_weights.contains(axis.name);
    if (has_weights && !in_image.contains(axis.name)) {
      outputs.push_back(axis);
    } else if (!has_weights && window != stage.inner_axes.end()) {
      positions.push_back(axis);
      windows.push_back(*window);
    } else {
      batch.push_back(axis);
      if (has_weights) groups.push_back(axis);
    }
  }
  for (const Axis& axis : stage.inner_axes) {
    if (axis.extent != 1 && std::ranges::count(windows, axis) == 0) channels.push_back(axis);
  }
  if (outputs.size() != 1 || positions.size() != 2 || channels.size() != 1) return std::nullopt;
  // Each position and window axis must appear in the image's index just once, in its sum.
  for (const std::vector<Axis>* axes : {&positions, &windows}) {
    for (const Axis& axis : *axes) {
      const auto uses = [&](const Expr& index) { return variables_of(index).contains(axis.name); };
      if (std::ranges::count_if(image->args, uses) != 1) return std::nullopt;
    }
  }
  if (windows[0] == windows[1] || windows[0].extent != windows[1].extent) return std::nullopt;
  return Convolution{image,        weights,     batch,      groups,     outputs[0], positions[0],
                     positions[1], channels[0], windows[0], windows[1], stride};
}

std::optional<Convolution> match_convolution(const Kernel& kernel, const Stage& stage) {
  const Expr& product = stage.value;
  if (stage.kind != Stage::Kind::reduce || stage.combiner != Combiner::sum ||
      product->dtype != DType::f32 || product->op != Op::mul || product[0]->op != Op::load ||
      product[1]->op != Op::load) {
    return std::nullopt;
  }
  const std::set<std::string> constants = constants_of(kernel);
  const bool weights_first = constants.contains(product[0]->name);
  if (weights_first == constants.contains(product[1]->name)) return std::nullopt;
  const Expr& image = product[weights_first ? 1 : 0];
  const Expr& weights = product[weights_first ? 0 : 1];
  const std::optional<Convolution> dense = match_operands(stage, image, weights, 1);
  return dense ? dense : match_operands(stage, image, weights, 2);
}

// The transforms of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2015),
// written with their common terms shared. Those of size 6 serve F(4, 3) and F(2, 5) alike. Those of
// size 5 are for a stride of 2: F(2, 2) on the even elements, and plain products of the odd ones.
// Each maps one row or column of a tile to another.
using Line = std::vector<Expr>;

Expr times(double factor, const Expr& value) { return float_constant(DType::f32, factor) * value; }

Line transform_image(const Line& d) {
  if (d.size() == 4) return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  if (d.size() == 5) return {d[0] - d[2], d[1], d[2], d[3], d[4] - d[2]};
  const Expr even = times(-4, d[2]) + d[4];
  const Expr odd = times(-4, d[1]) + d[3];
  const Expr near_even = d[4] - d[2];
  const Expr near_odd = d[3] - d[1];
  return {times(4, d[0] - d[2]) + near_even,
          even + odd,
          even - odd,
          times(2, near_odd) + near_even,
          times(-2, near_odd) + near_even,
          times(-4, near_odd) + (d[5] - d[3])};
}

Line transform_weights(const Line& g, int size) {
  if (size == 5) return {g[0], g[1], g[0] + g[2], g[1], g[2]};
  // The weights as a polynomial, at x and at -x.
  const auto at = [&](double x, double scale) {
    Line parts{g[0], times(x, g[1])};
    for (size_t i = 2; i < g.size(); ++i) parts[i % 2] = parts[i % 2] + times(std::pow(x, i), g[i]);
    return Line{times(scale, parts[0] + parts[1]), times(scale, parts[0] - parts[1])};
  };
  const Line near = at(1, size == 4 ? 0.5 : -1.0 / 6);
  if (size == 4) return {g[0], near[0], near[1], g[2]};
  const Line far = at(2, 1.0 / 24);
  return {times(0.25, g[0]), near[0], near[1], far[0], far[1], g.back()};
}

Line transform_products(const Line& m, int tile) {
  if (m.size() == 5) return {m[0] + m[1] + m[2], m[2] + m[3] + m[4]};
  const Expr near_sum = m[1] + m[2];
  const Expr near_difference = m[1] - m[2];
  if (m.size() == 4) return {m[0] + near_sum, near_difference - m[3]};
  const Expr far_sum = m[3] + m[4];
  const Expr far_difference = m[3] - m[4];
  const Expr first = m[0] + near_sum + far_sum;
  const Expr second = times(2, far_difference) + near_difference;
  if (tile == 2) return {first, second + m[5]};
  return {first, second, times(4, far_sum) + near_sum,
          times(8, far_difference) + near_difference + m[5]};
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
  WinogradStages(const Kernel& kernel, Convolution convolution, int tile)
      : kernel_(kernel),
        conv_(std::move(convolution)),
        tile_(tile),
        size_(conv_.span_of(tile)),
        step_(tile * conv_.stride),
        a_{fresh_name(kernel, "a"), size_},
        b_{fresh_name(kernel, "b"), size_},
        rows_{conv_.h.name, simplify((conv_.h.extent + (tile - 1)) / tile)},
        columns_{conv_.w.name, simplify((conv_.w.extent + (tile - 1)) / tile)} {}

  /// The last stage holds the convolution's result, channels last.
  std::vector<Stage> build() const {
    const Stage image = padded_image();
    const Stage tiles = transformed_tiles(image);
    const Stage weights = transformed_weights();
    const Stage products{fresh_name(kernel_, "products"),
                         batched({rows_, columns_, a_, b_, conv_.k}),
                         element_of(tiles) * element_of(weights),
                         Stage::Kind::reduce,
                         Combiner::sum,
                         {conv_.c}};
    return {image, tiles, weights, products, result(products)};
  }

 private:
  std::vector<Axis> batched(const std::vector<Axis>& axes) const {
    std::vector<Axis> all = conv_.batch;
    all.insert(all.end(), axes.begin(), axes.end());
    return all;
  }

  static Expr element_of(const Stage& stage, const Bindings& place = {}) {
    return substitute(load(stage.name, DType::f32, variables_for(stage.axes)), place);
  }

  /// Whole tiles, channels last. The kernel's own padding is folded in, to copy only once.
  Stage padded_image() const {
    Expr value = simplify(substitute(conv_.image, {{conv_.h.name, 0},
                                                   {conv_.r.name, variable(rows_.name)},
                                                   {conv_.w.name, 0},
                                                   {conv_.s.name, variable(columns_.name)}}));
    if (const Stage* source = kernel_.find_stage(value->name);
        source != nullptr && source->kind == Stage::Kind::map && source->value->op == Op::select) {
      value = value_at(*source, value->args);
    }
    const auto is_read = [&](const Axis& axis) {
      return less(variable(axis.name), (axis.extent - 1) * conv_.stride + conv_.window());
    };
    const Expr inside = is_read(conv_.h) & is_read(conv_.w);
    return {fresh_name(kernel_, "image"),
            batched({{rows_.name, simplify(rows_.extent * step_ + (size_ - step_))},
                     {columns_.name, simplify(columns_.extent * step_ + (size_ - step_))},
                     conv_.c}),
            select(inside, value, float_constant(DType::f32, 0))};
  }

  Stage transformed_tiles(const Stage& image) const {
    const auto element = [&](int i, int j) {
      return element_of(image, {{rows_.name, variable(rows_.name) * step_ + i},
                                {columns_.name, variable(columns_.name) * step_ + j}});
    };
    return {fresh_name(kernel_, "tiles"), batched({rows_, columns_, a_, b_, conv_.c}),
            transform_tile(size_, element, transform_image, variable(a_.name), variable(b_.name))};
  }

  Stage transformed_weights() const {
    const auto element = [&](int i, int j) {
      return substitute(conv_.weights, {{conv_.r.name, i}, {conv_.s.name, j}});
    };
    const auto transform = [&](const Line& g) { return transform_weights(g, size_); };
    std::vector<Axis> axes = conv_.groups;
    axes.insert(axes.end(), {a_, b_, conv_.c, conv_.k});
    return {
        fresh_name(kernel_, "filters"), axes,
        transform_tile(conv_.window(), element, transform, variable(a_.name), variable(b_.name))};
  }

  Stage result(const Stage& products) const {
    const Expr h = variable(rows_.name);
    const Expr w = variable(columns_.name);
    const auto element = [&](int i, int j) {
      return element_of(
          products,
          {{rows_.name, h / tile_}, {columns_.name, w / tile_}, {a_.name, i}, {b_.name, j}});
    };
    const auto transform = [&](const Line& m) { return transform_products(m, tile_); };
    return {fresh_name(kernel_, "result"), batched({conv_.h, conv_.w, conv_.k}),
            transform_tile(size_, element, transform, h % tile_, w % tile_)};
  }

  const Kernel& kernel_;
  Convolution conv_;
  int tile_;
  int size_;             ///< Of a transformed tile, and of what it reads.
  int step_;             ///< From one tile to the next, in the image.
  Axis a_, b_;           ///< Within a transformed tile.
  Axis rows_, columns_;  ///< Of tiles.
};

}  // namespace

std::optional<Kernel> apply_winograd(const Kernel& kernel, int tile) {
  for (size_t i = 0; i < kernel.stages.size(); ++i) {
    const Stage& stage = kernel.stages[i];
    const std::optional<Convolution> convolution = match_convolution(kernel, stage);
    // Larger transforms lose too much precision.
    if (!convolution || convolution->span_of(tile) > 6) continue;
    const std::vector<Stage> stages = WinogradStages(kernel, *convolution, tile).build();
    Kernel result = kernel;
    result.stages[i] = {stage.name, stage.axes,
                        load(stages.back().name, DType::f32, variables_for(stages.back().axes))};
    result.stages.insert(result.stages.begin() + static_cast<ptrdiff_t>(i), stages.begin(),
                         stages.end());
    return inline_stage(result, stage.name);
  }
  return std::nullopt;
}

}  // namespace hone
