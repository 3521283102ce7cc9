#include "compiler/passes/optimize.h"

#include <functional>
#include <vector>

#include "compiler/passes/choose_layouts.h"
#include "compiler/passes/clean.h"
#include "compiler/passes/fold_branches.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/fold_scales.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/passes/lift_scales.h"
#include "compiler/passes/reduce_codes.h"
#include "compiler/passes/reshapes.h"

namespace hone {
namespace {

struct Pass {
  std::string_view name;
  std::function<Function(const Function&)> apply;
};

std::vector<Pass> pipeline(const Target& target) {
  return {
      // Leave only the work that a call must do.
      {"remove_dead_code", remove_dead_code},
      {"fold_constants", fold_constants},
      {"fold_branches", fold_branches},
      {"simplify_reshapes", simplify_reshapes},
      {"merge_duplicates", merge_duplicates},
      {"tidy_kernels", tidy_kernels},
      {"remove_dead_code", remove_dead_code},

      // Let only the codes of quantised tensors pass between kernels.
      {"reshape_codes", reshape_codes},
      {"fuse_dequantizations", fuse_dequantizations},
      {"fold_scales", fold_scales},

      // While each convolution is still a kernel of its own.
      {"fuse_views", fuse_views},
      {"remove_dead_code", remove_dead_code},
      {"reduce_codes", [&](const Function& function) { return reduce_codes(function, target); }},
      {"choose_layouts", choose_layouts},

      // Gather element-wise work into whole expressions, each next to its producer.
      {"fuse_quantizations", fuse_quantizations},
      {"fuse_maps", fuse_maps},
      {"move_reshapes", move_reshapes},
      {"simplify_reshapes", simplify_reshapes},
      {"fold_constants", fold_constants},
      {"tidy_kernels", tidy_kernels},
      {"remove_dead_code", remove_dead_code},
      {"fuse_views", fuse_views},
      {"remove_dead_code", remove_dead_code},
      {"fuse_maps", fuse_maps},

      // An element-wise kernel goes to the first of these that matches it.
      {"fuse_epilogues", fuse_epilogues},
      {"fuse_rows", fuse_rows},
      {"fuse_attention", fuse_attention},
      {"fuse_depthwise", fuse_depthwise},
      {"fuse_prologues", fuse_prologues},

      // Each epilogue is now whole.
      {"fold_scales", fold_scales},
      {"unmark_codes", unmark_codes},
      {"remove_dead_code", remove_dead_code},
      {"lift_scales", lift_scales},
  };
}

}  // namespace

Program optimize(const Program& program, const Target& target, const PassObserver& observer) {
  Program result = inline_calls(program);
  if (observer) observer("inline_calls", result);
  for (const Pass& pass : pipeline(target)) {
    for (Function& function : result.functions) function = pass.apply(function);
    if (observer) observer(pass.name, result);
  }
  return result;
}

}  // namespace hone
