#include "compiler/passes/pieces.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "compiler/passes/access.h"

namespace hone {
namespace {

/// For each tensor that is read, the dimension along which it is cut, or nothing if each piece
/// needs all of it.
using Cuts = std::map<std::string, std::optional<size_t>>;

std::optional<size_t> dimension_along(const StageLoad& access, size_t axis) {
  if (!is_affine(access)) return std::nullopt;
  for (size_t dim = 0; dim < access.load->args.size(); ++dim) {
    if (!axes_used(access.load[dim], {access.stage->axes[axis]}).empty()) return dim;
  }
  return std::nullopt;
}

/// What cutting the kernel's first result along `axis` cuts. Nothing if a reduction stays whole.
std::optional<Cuts> cuts_of(const Kernel& kernel, size_t axis) {
  Cuts cuts{{kernel.outputs[0], axis}};
  for (const Stage& stage : kernel.stages | std::views::reverse) {
    const std::optional<size_t> own = cuts[stage.name];
    for (const Expr& loaded : loads_of(stage)) {
      const auto dim = own ? dimension_along({&stage, loaded}, *own) : std::nullopt;
      if (const auto [known, is_new] = cuts.emplace(loaded->name, dim); known->second != dim)
        known->second.reset();
    }
  }
  const auto is_cut = [&](const Stage* stage) {
    return stage->kind == Stage::Kind::reduce && cuts[stage->name];
  };
  return std::ranges::all_of(combining_stages(kernel), is_cut) ? std::optional(cuts) : std::nullopt;
}

}  // namespace

bool can_run_piecewise(const Kernel& producer, const Kernel& consumer, const std::string& input) {
  const Shape passed = consumer.type_of(input).shape;
  if (passed.size() >= 2 && element_count({passed.begin(), passed.end() - 1}) == 1) return true;
  if (consumer.outputs.size() != 1) return false;
  const Shape shape = consumer.type_of(consumer.outputs[0]).shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::optional<Cuts> cuts = cuts_of(consumer, axis);
    const std::optional<size_t> dim = cuts ? (*cuts)[input] : std::nullopt;
    if (dim && cuts_of(producer, *dim)) return true;
  }
  return false;
}

}  // namespace hone
