#include "compiler/schedule/rewrites/winograd/tiled_convolution.h"

#include <algorithm>

#include "compiler/kernel/steps.h"
#include "compiler/schedule/byte_products.h"
#include "compiler/schedule/edit_kernel.h"
#include "compiler/schedule/nest.h"
#include "compiler/schedule/product.h"

namespace hone {
namespace {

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

bool sums_float_products(const Stage& stage) {
  const Expr& product = stage.value;
  return stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::sum &&
         product->dtype == DType::f32 && product->op == Op::mul && product[0]->op == Op::load &&
         product[1]->op == Op::load;
}

std::optional<Convolution> match_convolution(const Kernel& kernel, const Stage& stage,
                                             DType sum_type) {
  if (!(sum_type == DType::f32 ? sums_float_products : sums_byte_products)(stage))
    return std::nullopt;
  const std::set<std::string> constants = constants_of(kernel);
  const auto is_constant = [&](size_t factor) {
    return constants.contains(unconverted_factor(stage.value, factor)->name);
  };
  if (is_constant(0) == is_constant(1)) return std::nullopt;
  const Expr& image = unconverted_factor(stage.value, is_constant(0) ? 1 : 0);
  const Expr& weights = unconverted_factor(stage.value, is_constant(0) ? 0 : 1);
  const std::optional<Convolution> dense = match_operands(stage, image, weights, 1);
  return dense ? dense : match_operands(stage, image, weights, 2);
}

Stage padded_image(const Kernel& kernel, const TiledConvolution& conv) {
  Expr value = simplify(substitute(conv.image, {{conv.h.name, 0},
                                                {conv.r.name, variable(conv.rows.name)},
                                                {conv.w.name, 0},
                                                {conv.s.name, variable(conv.columns.name)}}));
  if (const Stage* source = kernel.find_stage(value->name);
      source != nullptr && source->kind == Stage::Kind::map && source->value->op == Op::select) {
    value = value_at(*source, value->args);
  }
  const auto is_read = [&](const Axis& axis) {
    return less(variable(axis.name), (axis.extent - 1) * conv.stride + conv.window());
  };
  const auto pixels = [&](const Axis& tiles) {
    return Axis{tiles.name, simplify(tiles.extent * conv.step + (conv.size - conv.step))};
  };
  return {fresh_name(kernel, "image"),
          conv.batched({pixels(conv.rows), pixels(conv.columns), conv.c}),
          select(is_read(conv.h) & is_read(conv.w), value, integer_constant(value->dtype, 0))};
}

std::vector<Axis> joined(std::vector<Axis> first, const std::vector<Axis>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

std::vector<Axis> Convolution::batched(const std::vector<Axis>& axes) const {
  return joined(batch, axes);
}

std::vector<Axis> Convolution::grouped(const std::vector<Axis>& axes) const {
  return joined(groups, axes);
}

std::optional<TiledConvolution> tile_convolution(const Kernel& kernel, int tile, DType sum_type) {
  for (size_t stage = 0; stage < kernel.stages.size(); ++stage) {
    const std::optional<Convolution> conv =
        match_convolution(kernel, kernel.stages[stage], sum_type);
    // Larger transforms lose too much precision.
    if (!conv || conv->span_of(tile) > 6) continue;
    if (is_float(sum_type) && tensors_before_steps(kernel).contains(kernel.stages[stage].name))
      continue;
    const auto tiles_along = [&](const Axis& axis) {
      return Axis{axis.name, simplify((axis.extent + (tile - 1)) / tile)};
    };
    TiledConvolution tiled{*conv,
                           stage,
                           tile,
                           conv->span_of(tile),
                           tile * conv->stride,
                           tiles_along(conv->h),
                           tiles_along(conv->w)};
    tiled.padded = padded_image(kernel, tiled);
    return tiled;
  }
  return std::nullopt;
}

std::optional<UnpaddedImage> unpadded_image(const Kernel& kernel, const TiledConvolution& conv) {
  Expr source = conv.padded.value;
  while (source->op == Op::select && is_data_free(source[0]) &&
         !variables_of(source[0]).contains(conv.c.name) &&
         source[2] == float_constant(DType::f32, 0)) {
    source = Expr(source[1]);
  }
  if (source->op != Op::load) return std::nullopt;
  const Shape shape = kernel.type_of(source->name).shape;
  UnpaddedImage image{conv.batched({conv.rows, conv.columns})};
  std::vector<Expr> indices = source->args;
  for (size_t d = 0; d < indices.size(); ++d) {
    const std::set<std::string> used = variables_of(source[d]);
    if (!used.contains(conv.h.name) && !used.contains(conv.w.name)) {
      if (!is_always_in_bounds(source[d], shape[d], conv.padded.axes)) return std::nullopt;
      continue;
    }
    Axis& axis = image.pixels[conv.batch.size() + (used.contains(conv.h.name) ? 0 : 1)];
    indices[d] = variable(axis.name);
    axis.extent = shape[d];
    const bool is_shift = simplify(source[d] - indices[d]).as_integer().has_value();
    if (!is_shift || !image.position.emplace(axis.name, source[d]).second) return std::nullopt;
  }
  if (image.position.size() != 2) return std::nullopt;
  image.element = source.with_args(std::move(indices));
  return image;
}

Expr element_of(const Stage& stage, const Bindings& position) {
  return substitute(load(stage.name, stage.value->dtype, variables_for(stage.axes)), position);
}

}  // namespace hone
