#pragma once

#include <optional>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/base/tensor.h"

namespace hone {

/// A kernel that does another's work when it is handed addresses further into its inputs.
struct ShiftedKernel {
  Kernel kernel;
  /// How many bytes further, for each input. Like `condition`, they are in the other's sizes.
  std::vector<Expr> offsets;
  /// False if the other would have failed on an index, which this one no longer checks.
  Expr condition;
};

/// Moves the reads of each input back to the start of every axis along which that is safe. Nothing
/// if none moves. Each offset is a multiple of `alignment`.
///
///     y[i < 4, j < 8] = x[i, j + 24]  ->  y[i < 4, j < 8] = x[i, j], from 96 bytes into x
std::optional<ShiftedKernel> without_offsets(const Kernel& kernel, int64_t alignment);

/// What a shifted kernel takes for a constant when it runs while compiling. The tensor's end lies
/// past that of `constant`, so nothing else may read it.
Tensor advanced(const Tensor& constant, int64_t offset);

}  // namespace hone
