#include "compiler/passes/optimize.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "compiler/backends/backend.h"
#include "compiler/graph/appends.h"
#include "compiler/graph/sources.h"
#include "compiler/passes/align_factors.h"
#include "compiler/passes/choose_layouts.h"
#include "compiler/passes/clean.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/direct_factors.h"
#include "compiler/passes/expose_masks.h"
#include "compiler/passes/fold_branches.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/fold_scales.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/hide_procedures.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/passes/lift_scales.h"
#include "compiler/passes/merge_products.h"
#include "compiler/passes/narrow_floats.h"
#include "compiler/passes/narrow_products.h"
#include "compiler/passes/reduce_codes.h"
#include "compiler/passes/reshapes.h"
#include "compiler/passes/share_tables.h"
#include "compiler/passes/split_groups.h"

namespace hone {
namespace {

struct Pass {
  std::string_view name;
  std::function<Function(const Function&)> apply;
  bool is_on = true;
};

std::vector<Pass> pipeline(const Target& target, bool has_caches, const Chooser& choose) {
  const Capabilities capabilities = capabilities_of(target);
  const bool halves = capabilities.stores_halves;
  const bool launches = capabilities.launches_stages;
  // A copy of a cache would cost each new token as much as attending to it.
  const bool direct = launches || has_caches;
  const int64_t run = capabilities.factor_run_bytes;
  const int64_t alignment = capabilities.offset_alignment;
  const int64_t lanes = target.vector_bytes() / byte_size(DType::f32);
  const Precisions precisions(capabilities, has_caches);
  const DType codes = capabilities.quantized_activations;
  return {
      // Leave only the work that a call must do.
      {"remove_dead_code", remove_dead_code},
      {"mask_factors", mask_factors, run > 0},
      {"narrow_factors", narrow_factors, halves},
      {"fold_constants", fold_constants},
      {"fold_branches", fold_branches},
      {"merge_batch_axes", merge_batch_axes, direct},
      {"simplify_reshapes", simplify_reshapes},
      {"merge_duplicates", merge_duplicates},
      {"tidy_kernels", tidy_kernels},
      {"remove_dead_code", remove_dead_code},

      // Let only the codes of quantised tensors pass between kernels.
      {"reshape_codes", reshape_codes},
      {"fuse_dequantizations", fuse_dequantizations},
      {"fold_scales", fold_scales},

      // While each product and each convolution is still a kernel of its own.
      {"fuse_views", fuse_views},
      {"remove_dead_code", remove_dead_code},
      {"scale_after_products", scale_after_products, direct},
      {"fuse_views", fuse_views, direct},
      {"read_through_batches", read_through_batches, direct},
      {"tidy_kernels", tidy_kernels, direct},
      {"remove_dead_code", remove_dead_code, direct},
      {"reduce_codes", [&](const Function& function) { return reduce_codes(function, target); }},
      {"narrow_matrix_factors",
       [=](const Function& f) { return narrow_matrix_factors(f, precisions); }, !halves},
      {"narrow_products",
       [=, &choose](const Function& f) { return narrow_products(f, precisions, codes, choose); }},
      {"choose_layouts", [&](const Function& f) { return choose_layouts(f, choose); }},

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
      {"fuse_pieces", [=, &choose](const Function& f) { return fuse_pieces(f, launches, choose); }},
      {"narrow_storage",
       [=, &choose](const Function& f) { return narrow_storage(f, precisions, choose); }},
      {"align_factors", [=](const Function& f) { return align_factors(f, run); }, run > 0},
      {"fuse_maps", fuse_maps, run > 0},
      {"fuse_epilogues", fuse_epilogues, run > 0},
      {"fuse_prologues", [&](const Function& f) { return fuse_prologues(f, choose); }, run == 0},
      {"fuse_prologues", fuse_prologues_keeping_runs, run > 0},

      // Each epilogue is now whole.
      {"fold_scales", fold_scales},
      {"unmark_codes", unmark_codes},

      // It is now known which tensors pass between kernels.
      {"narrow_results", narrow_results, halves},
      {"tidy_kernels", tidy_kernels, halves},
      {"merge_products", [=](const Function& f) { return merge_products(f, alignment); }, direct},
      {"remove_dead_code", remove_dead_code},
      {"lift_scales", lift_scales},
      {"expose_masks", expose_masks, !launches},
      {"share_tables", [=](const Function& f) { return share_tables(f, lanes); }, !launches},
      {"split_groups", split_groups, has_caches && !launches},
  };
}

}  // namespace

Program optimize(const Program& program, const Target& target, const PassObserver& observer,
                 const Chooser& choose) {
  Program result = inline_calls(program);
  if (observer) observer("inline_calls", result);
  const HiddenProcedures procedures(result);
  const bool has_caches = std::ranges::any_of(
      result.functions, [](const Function& function) { return !find_appends(function).empty(); });
  std::string scope;  // Values' names are distinct only within a function.
  const Chooser choose_in_scope = [&](Region region) {
    if (scope != "main") region.name = scope + "/" + region.name;
    return choose(region);
  };
  for (const Pass& pass : pipeline(target, has_caches, choose_in_scope)) {
    if (!pass.is_on) continue;
    for (Function& function : result.functions) {
      scope = function.name;
      const Function before = std::exchange(function, pass.apply(function));
      inherit_sources(function, before);
    }
    if (observer) observer(pass.name, procedures.revealed(result));
  }
  result = procedures.revealed(std::move(result));
  for (Function& function : result.functions) borrow_sources(function);
  return result;
}

}  // namespace hone
