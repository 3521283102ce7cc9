#pragma once

#include "compiler/backends/backend.h"
#include "compiler/backends/gpu/space/grid.h"

/// The shapes of loops in a GPU's space. Each adds its choices to the list, and turns any selection
/// into legal loops, shrinking what would not fit the extents or the device.
namespace hone::gpu {

/// Each thread reads what it needs from global memory. Threads may divide a reduction, as may
/// blocks.
Scheduler direct_scheduler(const Fuser& fuser, const Nest& nest, const Gpu& gpu, ChoiceList& list);

/// Whether each factor of the nest's sum has a stored axis that the other lacks.
bool is_matrix_product(const Nest& nest);

/// Tiles for the block, the warp and the thread, with both factors passing through shared memory.
Scheduler shared_scheduler(const Fuser& fuser, const Nest& nest, const Gpu& gpu, ChoiceList& list);

/// The first row of the table, among those of `wgmma` or the others, that a space may use for the
/// nest.
const MatrixInstruction* instruction_for(const Nest& nest, const Gpu& gpu,
                                         ProductPrecision precision, bool is_wgmma);

/// Tiles for the block and for a warp or warpgroup, and the pipeline that feeds the instruction.
Scheduler matrix_scheduler(Fuser& fuser, const Nest& nest, const MatrixInstruction& row,
                           const Gpu& gpu, ChoiceList& list);

/// Whether the attention has several queries to share each key, and some tiles of it fit a block.
bool can_tile(const Attention& attention, const Bindings& sizes, const Gpu& gpu);

const MatrixInstruction* instruction_for(const Attention& attention, const Gpu& gpu, bool is_wgmma);

/// One launch for the nest and its scores. With no `row`, each thread multiplies by itself.
Scheduler attention_scheduler(Fuser& fuser, const Nest& nest, const Attention& attention,
                              const MatrixInstruction* row, const Gpu& gpu, ChoiceList& list);

bool can_take_rows(const Fuser& fuser, const Nest& nest);

/// One launch for the nests from `first` to `last`, in which each block takes whole rows.
Scheduler rows_scheduler(const Fuser& fuser, size_t first, size_t last, const Gpu& gpu,
                         ChoiceList& list);

}  // namespace hone::gpu
