#include "compiler/passes/optimize.h"

#include <array>

#include "compiler/passes/choose_layouts.h"
#include "compiler/passes/clean.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/reshapes.h"

namespace hone {
namespace {

using Pass = Function (*)(const Function&);

constexpr auto pipeline = std::to_array<Pass>({
    // Leave only the work that a call must do.
    remove_dead_code,
    fold_constants,
    simplify_reshapes,
    merge_duplicates,
    tidy_kernels,
    remove_dead_code,

    // While each convolution is still a kernel of its own.
    fuse_views,
    remove_dead_code,
    choose_layouts,

    // Gather element-wise work into whole expressions, each next to its producer.
    fuse_maps,
    move_reshapes,
    simplify_reshapes,
    fold_constants,
    tidy_kernels,
    remove_dead_code,
    fuse_views,
    remove_dead_code,
    fuse_maps,

    // Earlier rules have first claim on it.
    fuse_epilogues,
    fuse_rows,
    fuse_attention,
    fuse_depthwise,
    fuse_prologues,
    remove_dead_code,
});

}  // namespace

Program optimize(const Program& program, const Target& /*target*/) {
  Program result = program;
  for (Function& function : result.functions) {
    for (const Pass pass : pipeline) function = pass(function);
  }
  return result;
}

}  // namespace hone
