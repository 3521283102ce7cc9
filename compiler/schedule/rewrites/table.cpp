#include "compiler/schedule/rewrites/factor_sums.h"
#include "compiler/schedule/rewrites/merge_axes.h"
#include "compiler/schedule/rewrites/rewrites.h"
#include "compiler/schedule/rewrites/running_softmax.h"
#include "compiler/schedule/rewrites/split_reductions.h"
#include "compiler/schedule/rewrites/widen.h"
#include "compiler/schedule/rewrites/widen_bytes.h"
#include "compiler/schedule/rewrites/winograd/rounded.h"
#include "compiler/schedule/rewrites/winograd/winograd.h"

namespace hone {
namespace {

using enum Rewrite::Purpose;
using enum Accuracy;

template <int tile>
Rewrite winograd(const char* name) {
  return {name,
          arithmetic,
          guarded,
          [](const Kernel& kernel) { return apply_winograd(kernel, tile); },
          [](const Kernel& kernel) { return winograd_guard(kernel, tile); },
          4};  // F(4x4, 3x3), which saves most, makes 36 products in place of 144.
}

}  // namespace

std::span<const Rewrite> all_rewrites() {
  static const Rewrite table[] = {
      {"widen_sums", precision, reorders, widen_sums},
      {"factor_sums", cleanup, reorders, factor_sums},
      {"merge_axes", cleanup, reorders, merge_axes},
      {"split_reductions", parallelism, reorders, split_reductions},
      {"running_softmax", arithmetic, reorders, running_softmax},
      {"winograd_rounded", arithmetic, guarded, apply_rounded_winograd, rounded_winograd_guard,
       2.25},
      winograd<2>("winograd_2"),
      winograd<4>("winograd_4"),
      {.name = "widen_bytes",
       .purpose = arithmetic,
       .accuracy = reorders,
       .apply = widen_bytes,
       .widens_bytes = true},
      {.name = "winograd_bytes",
       .purpose = arithmetic,
       .accuracy = reorders,
       .apply = apply_winograd_to_bytes,
       .most_saving = 2.25,
       .widens_bytes = true},
  };
  return table;
}

}  // namespace hone
