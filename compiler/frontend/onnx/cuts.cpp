#include "compiler/frontend/onnx/cuts.h"

#include <algorithm>
#include <optional>

#include "compiler/kernel/simplify.h"
#include "compiler/ops/shapes.h"

namespace hone::onnx {
namespace {

/// The cut that gives `extent` when it is broadcast against its whole.
std::optional<Cut> cut_behind(const Expr& extent) {
  for (size_t arm = 1; extent->op == Op::select && arm < 3; ++arm) {
    const Expr& part = extent[arm];
    const Expr& whole = extent[3 - arm];
    if (part->op != Op::min || std::ranges::count(part->args, whole) == 0) continue;
    if (ops::broadcast_shapes({whole}, {part})[0] == extent ||
        ops::broadcast_shapes({part}, {whole})[0] == extent)
      return Cut{whole, part[part[0] == whole ? 1 : 0]};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Cut> cuts_filled_by(const Expr& requirement, const Renaming& namesakes) {
  const auto holds = [&](const Expr& test) {
    Bindings firsts;
    for (const auto& [size, first] : namesakes) firsts.emplace(size, variable(first));
    return simplify(substitute(test, firsts)).as_integer() == 1;
  };
  std::vector<Cut> cuts;
  if (requirement->op != Op::equal || requirement[0]->dtype != DType::i64) return cuts;
  for_each_node(requirement, [&](const Expr& extent) {
    const std::optional<Cut> cut = cut_behind(extent);
    const auto fill = [&](const Expr& node) { return node == extent ? cut->whole : node; };
    if (cut && !holds(requirement) && holds(rewrite(requirement, fill))) cuts.push_back(*cut);
  });
  return cuts;
}

Shape with_filled_cuts(Shape shape, const std::vector<Cut>& cuts) {
  for (const auto& [whole, limit] : cuts) {
    std::ranges::replace(shape, simplify(minimum(whole, limit)),
                         simplify(minimum(whole, maximum(limit, 1))));
  }
  return shape;
}

}  // namespace hone::onnx
