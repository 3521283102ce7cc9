#include "compiler/schedule/rewrites/winograd/rounded.h"

#include <algorithm>

#include "compiler/schedule/edit_kernel.h"
#include "compiler/schedule/nest.h"
#include "compiler/schedule/product.h"
#include "compiler/schedule/rewrites/winograd/tiled_convolution.h"
#include "compiler/schedule/rewrites/winograd/winograd.h"

namespace hone {
namespace {

/// The transforms of larger tiles would magnify the rounding several times.
constexpr int tile = 2;

/// In `f16`, a transformed tile could overflow where no pixel does.
bool rounds(const Expr& value) {
  return value->op == Op::cast && value->dtype == DType::bf16 && value[0]->dtype == DType::f32;
}

/// A 16-bit value in `f32`, as it was before any rounding that it shows.
Expr widened(const Expr& value) {
  if (value->op == Op::constant) return float_constant(DType::f32, value->real);
  if (value->op == Op::select && is_data_free(value[0]))
    return select(value[0], widened(value[1]), widened(value[2]));
  return rounds(value) ? value[0] : cast(DType::f32, value);
}

/// A stage that gives all of a 16-bit tensor in `f32`.
Stage wide_image(const Kernel& kernel, const Expr& image) {
  Stage wide{fresh_name(kernel, "wide")};
  if (const Stage* source = kernel.find_stage(image->name);
      source != nullptr && source->kind == Stage::Kind::map && source->value->op == Op::select) {
    return {wide.name, source->axes, widened(source->value)};
  }
  for (const Expr& extent : kernel.type_of(image->name).shape)
    wide.axes.push_back({fresh_name(kernel, "d" + std::to_string(wide.axes.size())), extent});
  wide.value = cast(DType::f32, load(image->name, image->dtype, variables_for(wide.axes)));
  return wide;
}

/// The kernel with `f32` factors again in this stage, if it is a convolution that suits.
std::optional<Kernel> unround(const Kernel& kernel, size_t place) {
  const Stage& stage = kernel.stages[place];
  if (stage.kind != Stage::Kind::reduce || stage.value->op != Op::mul ||
      stage.value->dtype != DType::f32) {
    return std::nullopt;
  }
  for (const size_t side : {0, 1}) {
    const Expr& weights = unconverted_factor(stage.value, side);
    const Expr& image = unconverted_factor(stage.value, 1 - side);
    const Stage* rounding = weights->op == Op::load ? kernel.find_stage(weights->name) : nullptr;
    if (rounding == nullptr || rounding->kind != Stage::Kind::map || !rounds(rounding->value) ||
        image->op != Op::load || image->dtype != weights->dtype ||
        !constants_of(kernel).contains(rounding->name)) {
      continue;
    }
    const Stage wide = wide_image(kernel, image);
    Kernel result = kernel;
    result.stages[place].value =
        load(wide.name, DType::f32, image->args) * value_at(*rounding, weights->args)[0];
    result.stages.insert(result.stages.begin() + static_cast<ptrdiff_t>(place), wide);
    const std::optional<TiledConvolution> conv = tile_convolution(result, tile);
    if (conv && conv->stage == place + 1 && conv->window() == 3) return result;
  }
  return std::nullopt;
}

std::optional<Kernel> unround(const Kernel& kernel) {
  for (size_t place = 0; place < kernel.stages.size(); ++place) {
    if (std::optional<Kernel> found = unround(kernel, place)) return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Kernel> apply_rounded_winograd(const Kernel& kernel) {
  const std::optional<Kernel> wide = unround(kernel);
  if (!wide) return std::nullopt;
  Kernel result = apply_winograd(*wide, tile).value();
  Stage& products = *std::ranges::find_if(result.stages, [&](const Stage& stage) {
    return stage.kind == Stage::Kind::reduce && kernel.find_stage(stage.name) == nullptr;
  });
  std::vector<Expr> factors = products.value->args;
  for (Expr& factor : factors) {
    Expr& transformed = std::ranges::find(result.stages, factor->name, &Stage::name)->value;
    transformed = cast(DType::bf16, transformed);
    factor = cast(DType::f32, load(factor->name, DType::bf16, factor->args));
  }
  products.value = factors[0] * factors[1];
  return result;
}

std::optional<Kernel> rounded_winograd_guard(const Kernel& kernel) {
  const std::optional<Kernel> wide = unround(kernel);
  return wide ? winograd_guard(*wide, tile) : std::nullopt;
}

}  // namespace hone
