#pragma once

#include "api/model.h"

namespace hone {

/// `known`, and a guess for each of the kernel's other symbolic sizes: 64, doubled until the
/// extents that are divided from it fill a vector.
Bindings with_middling_sizes(const Kernel& kernel, Bindings known);

/// A value to plan for, for each of the kernel's symbolic sizes: the one in `given`; 1 for a batch
/// of images or sequences, since those plans also serve larger ones; or else a middling one.
Bindings likely_sizes(const Model& model, const ModelKernel& kernel, const Dimensions& given);

}  // namespace hone
