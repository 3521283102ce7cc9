#include "compiler/passes/inline_stages.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "compiler/passes/access.h"

namespace hone {
namespace {

/// A quantised convolution's epilogue with a tanh GELU takes about half of this.
constexpr int64_t max_inlined_size = 300;

int64_t count_nodes(const Expr& expr, std::unordered_map<const Expr::Node*, int64_t>& known) {
  if (expr->args.empty()) return 1;
  if (const auto found = known.find(expr.operator->()); found != known.end()) return found->second;
  int64_t count = 1;
  for (const Expr& arg : expr->args) count += count_nodes(arg, known);
  return known[expr.operator->()] = std::min<int64_t>(count, std::numeric_limits<int32_t>::max());
}

bool is_epilogue(const Kernel& kernel, const Stage& stage) {
  return std::ranges::any_of(loads_of(stage), [&](const Expr& loaded) {
    const Stage* source = kernel.find_stage(loaded->name);
    return source != nullptr && source->kind == Stage::Kind::reduce &&
           is_permutation({&stage, loaded}, source->type().shape);
  });
}

bool should_inline(const Kernel& kernel, const Stage& stage) {
  if (stage.kind != Stage::Kind::map || kernel.is_output(stage.name)) return false;
  const std::vector<StageLoad> accesses = accesses_to(kernel, stage.name);
  // Inlining drops an index that the stage ignores, and the check on that index with it.
  if (std::ranges::any_of(accesses, is_indirect, &StageLoad::load)) return false;
  if (is_view(stage)) return true;
  if (accesses.size() != 1 || !reads_once(accesses[0])) return false;

  const Stage& reader = *accesses[0].stage;
  const std::set<std::string> constants = constant_tensors(kernel);
  if (constants.contains(stage.name) != constants.contains(reader.name)) return false;
  if (reader.kind != Stage::Kind::map) {
    return is_plain_reduction(reader) && !is_guarded(stage) && !is_epilogue(kernel, stage);
  }
  return !is_epilogue(kernel, stage) || is_permutation(accesses[0], stage.type().shape);
}

int64_t largest_stage(const Kernel& kernel) {
  int64_t largest = 0;
  for (const Stage& stage : kernel.stages) largest = std::max(largest, tree_size(stage));
  return largest;
}

}  // namespace

int64_t tree_size(const Stage& stage) {
  std::unordered_map<const Expr::Node*, int64_t> known;
  int64_t size = 0;
  for (const Expr& expr : stage.expressions()) size += count_nodes(expr, known);
  return size;
}

Kernel inline_stages(const Kernel& kernel) {
  Kernel result = remove_unused_stages(simplify(kernel));
  const int64_t limit = std::max(max_inlined_size, largest_stage(result));
  for (size_t i = 0; i < result.stages.size();) {
    if (should_inline(result, result.stages[i])) {
      Kernel inlined = inline_stage(result, result.stages[i].name);
      if (largest_stage(inlined) <= limit) {
        result = simplify(inlined);
        continue;
      }
    }
    ++i;
  }
  return result;
}

}  // namespace hone
