#include <cmath>

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/sampling.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Expr real(const Expr& x) { return fold_literals(cast(DType::f32, x)); }

/// An empty tensor stands for an input that is left out.
std::vector<Expr> reals_of(NodeImport& n, size_t input) {
  std::vector<Expr> values = n.has_input(input) ? n.graph().elements(n.input(input)) : Index();
  for (Expr& value : values) value = real(value);
  return values;
}

/// floor(extent * scale), kept symbolic for a whole scale.
Expr scaled_extent(const Expr& extent, const Expr& scale) {
  if (scale->op == Op::constant && scale->real == std::floor(scale->real)) {
    return extent * fold_literals(cast(DType::i64, scale));
  }
  return cast(DType::i64, floor(real(extent) * scale));
}

std::vector<ResizedAxis> axes_by_scale(NodeImport& n, const Index& scales, const Index& axes) {
  std::vector<ResizedAxis> result;
  for (const Expr& scale : spread(scales, axes, Index(n.rank(), real(1)))) {
    n.graph().require(less(real(0), scale), "the scales of a Resize must be positive");
    result.push_back({scaled_extent(n.shape()[result.size()], scale), scale, real(0), real(1)});
  }
  return result;
}

std::vector<ResizedAxis> axes_by_size(NodeImport& n, const Index& sizes, const Index& axes,
                                      Combiner fit) {
  const Shape& old = n.shape();
  const Shape wanted = spread(sizes, axes, old);
  const std::vector<Expr> is_listed = axis_flags(axes, n.rank());
  std::vector<ResizedAxis> result;
  for (size_t d = 0; d < old.size(); ++d) {
    const Expr scale = wanted[d] == old[d] ? real(1) : real(real(wanted[d]) / real(old[d]));
    result.push_back({wanted[d], scale, real(0), real(1)});
  }
  if (fit == Combiner::replace) return result;
  Expr common = identity_of(fit, DType::f32);
  for (size_t d = 0; d < old.size(); ++d) {
    common = real(select(is_listed[d], combine(fit, common, result[d].scale), common));
  }
  for (size_t d = 0; d < old.size(); ++d) {
    if (is_listed[d].as_integer() == 0) continue;
    result[d].scale = common;
    result[d].extent = cast(DType::i64, floor(real(old[d]) * common + 0.5));
  }
  return result;
}

Interpolation interpolation_of(NodeImport& n) {
  return n.choice<Interpolation>("mode", {{"nearest", Interpolation::nearest},
                                          {"linear", Interpolation::linear},
                                          {"cubic", Interpolation::cubic}});
}

std::vector<Value> run_resize(NodeImport& n, Resize options) {
  for (ResizedAxis& axis : options.axes) axis.extent = n.graph().size(axis.extent);
  Shape shape;
  for (const ResizedAxis& axis : options.axes) shape.push_back(axis.extent);
  n.graph().require(less(0, element_count(n.shape())) | equal(element_count(shape), 0),
                    "Resize cannot make elements from an empty tensor");
  return n.run(resize(n.type(), options));
}

/// Upsample, and the Resize of opset 10.
std::vector<Value> upsample(NodeImport& n) {
  Index scales = reals_of(n, 1);
  if (n.opset() < 9) {
    for (const double scale : n.reals("scales"))
      scales.push_back(float_constant(DType::f32, scale));
  }
  return run_resize(n, {axes_by_scale(n, scales, first_axes(n.rank())), interpolation_of(n),
                        Alignment::asymmetric, Rounding::up_if_shrinking});
}

Resize resize_options(NodeImport& n) {
  return {
      .interpolation = interpolation_of(n),
      .alignment = n.choice<Alignment>("coordinate_transformation_mode",
                                       {{"half_pixel", Alignment::half_pixel},
                                        {"half_pixel_symmetric", Alignment::half_pixel_symmetric},
                                        {"pytorch_half_pixel", Alignment::pytorch_half_pixel},
                                        {"align_corners", Alignment::corners},
                                        {"asymmetric", Alignment::asymmetric},
                                        {"tf_half_pixel_for_nn", Alignment::shifted},
                                        {"tf_crop_and_resize", Alignment::crop}}),
      .rounding = n.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                                      {"round_prefer_ceil", Rounding::half_up},
                                                      {"floor", Rounding::down},
                                                      {"ceil", Rounding::up}}),
      .cubic_slope = n.real("cubic_coeff_a", -0.75),
      .antialias = n.flag("antialias"),
      .exclude_outside = n.flag("exclude_outside"),
      .outside_value = n.real("extrapolation_value", 0)};
}

/// ONNX's releases disagree on whether corners align with a scaled extent before or after it is
/// rounded down, so only an extent that needs no rounding has a right answer.
void require_whole_extents(NodeImport& n, const std::vector<ResizedAxis>& axes) {
  Expr is_whole = integer_constant(DType::boolean, 1);
  for (size_t d = 0; d < axes.size(); ++d) {
    const Expr& scale = axes[d].scale;
    const Expr extent = real(n.shape()[d]) * scale;
    is_whole = is_whole & (equal(scale, floor(scale)) | equal(extent, floor(extent)));
  }
  n.graph().require(is_whole,
                    "Resize with align_corners is not supported for scales that give a fractional "
                    "extent; give sizes instead");
}

std::vector<Value> resize_input(NodeImport& n) {
  if (n.opset() < 11) return upsample(n);
  Resize options = resize_options(n);
  const std::vector<int64_t> listed = n.integers("axes");
  const Index axes = listed.empty() ? first_axes(n.rank()) : Index(listed.begin(), listed.end());
  const Index region = reals_of(n, 1);
  const Index scales = reals_of(n, 2);
  const Index sizes = n.has_input(3) ? n.list(3) : Index();
  const auto fit = n.choice<Combiner>("keep_aspect_ratio_policy", {{"stretch", Combiner::replace},
                                                                   {"not_larger", Combiner::min},
                                                                   {"not_smaller", Combiner::max}});
  if (scales.empty() == sizes.empty()) throw InputError("it must have either scales or sizes");
  options.axes = sizes.empty() ? axes_by_scale(n, scales, axes) : axes_by_size(n, sizes, axes, fit);
  if (sizes.empty() && options.alignment == Alignment::corners)
    require_whole_extents(n, options.axes);
  if (options.alignment == Alignment::crop) {
    const Index begins = spread(part(region, 0, region.size() / 2), axes, Index(n.rank(), real(0)));
    const Index ends = spread(from(region, region.size() / 2), axes, Index(n.rank(), real(1)));
    for (size_t d = 0; d < n.rank(); ++d) {
      options.axes[d].crop_begin = begins[d];
      options.axes[d].crop_end = ends[d];
    }
  }
  return run_resize(n, options);
}

std::vector<Value> grid_sample_of(NodeImport& n) {
  const GridSample options{n.choice<Interpolation>("mode", {{"linear", Interpolation::linear},
                                                            {"bilinear", Interpolation::linear},
                                                            {"nearest", Interpolation::nearest},
                                                            {"cubic", Interpolation::cubic},
                                                            {"bicubic", Interpolation::cubic}}),
                           n.choice<Border>("padding_mode", {{"zeros", Border::constant},
                                                             {"border", Border::edge},
                                                             {"reflection", Border::reflect}}),
                           n.flag("align_corners")};
  return n.run(grid_sample(n.type(0), n.type(1), options));
}

std::vector<Value> roi_align_of(NodeImport& n) {
  const RoiAlign options{
      n.integer("output_height", 1),
      n.integer("output_width", 1),
      n.real("spatial_scale", 1),
      n.integer("sampling_ratio", 0),
      n.opset() >= 16 && n.choice<bool>("coordinate_transformation_mode",
                                        {{"half_pixel", true}, {"output_half_pixel", false}}),
      n.choice<bool>("mode", {{"avg", false}, {"max", true}})};
  Emitter& graph = n.graph();
  const Shape samples =
      options.samples > 0
          ? Shape(2, options.samples)
          : graph.elements(graph.call(roi_sample_counts(n.type(1), options), {n.input(1)}));
  return n.run(roi_align(n.type(0), n.type(1), n.type(2), samples, options));
}

}  // namespace

void add_image_operators(OperatorTable& table) {
  table["Upsample"] = upsample;
  table["Resize"] = resize_input;
  table["GridSample"] = grid_sample_of;
  table["RoiAlign"] = roi_align_of;
  table["AffineGrid"] = [](NodeImport& n) {
    const Shape size = n.list(1);
    if (size.size() < 3)
      throw InputError("'size' must list the batch, channels and spatial extents");
    return n.run(affine_grid(n.type(), from(size, 2), n.flag("align_corners")));
  };
}

}  // namespace hone::onnx
