#pragma once

#include "compiler/graph/graph.h"
#include "compiler/passes/region.h"

/// The rules of fusion, one pass each. They need constants marked and kernels tidied. Except for
/// the first two, a producer moves only into a kernel that is its one reader.
namespace hone {

/// Copies views, and kernels of constants too large to fold, into every kernel that reads them.
///
///     t[i, j] = w[j, i];  y[i, j] = sum(x[i, r] * t[r, j] ...)  ->  ... x[i, r] * w[j, r]
Function fuse_views(const Function& function);

/// Copies dequantisations into every kernel that reads them, so that only codes lie in memory.
Function fuse_dequantizations(const Function& function);

/// Gives each kernel that maps wider values to 8-bit codes the work that makes those values, before
/// a later kernel can claim it and leave them in memory.
Function fuse_quantizations(const Function& function);

/// Joins element-wise kernels over the same elements into one stage, diamonds included.
Function fuse_maps(const Function& function);

/// Makes element-wise work the last stage of the reduction whose result it reads in place.
Function fuse_epilogues(const Function& function);

/// Joins plain reductions with the work before and after them that runs over the same rows, so
/// that a layer norm written as nine operators is one kernel.
Function fuse_rows(const Function& function);

/// Joins reductions that can run piece by piece, so that what passes between them stays in cache. A
/// normalisation of a product's rows goes along with that product. Each such chain is a region, and
/// two kinds are fused by default, since a piece of them reads no weights that another does:
/// attention, and a pointwise convolution with the depthwise one after it.
///
/// Where each stage is a launch, only attention is offered.
Function fuse_pieces(const Function& function, bool launches_stages, const Chooser& choose);

/// Moves each remaining element-wise kernel into its reader: inlined if that repeats no work, and
/// as a stage otherwise. A concatenation that a contraction reads is a region, since on its own it
/// may need no code.
Function fuse_prologues(const Function& function, const Chooser& choose);

/// The same, but leaves a kernel alone if matrix units could then not copy their factor in runs.
Function fuse_prologues_keeping_runs(const Function& function);

}  // namespace hone
