#pragma once

#include "session/model/model.h"

namespace hone {

/// The sizes must be constants.
Dimensions dimensions_of(const Bindings& sizes);

/// `known`, and a guess for each of the kernel's other symbolic sizes: 64, doubled until the
/// extents that are divided from it fill a vector.
Bindings with_middling_sizes(const Kernel& kernel, Bindings known);

/// A value to plan for, for each of the kernel's symbolic sizes: the one in `given`; 1 for a batch
/// of images or sequences, since those plans also serve larger ones; or else a middling one.
Bindings likely_sizes(const Model& model, const ModelKernel& kernel, const Dimensions& given);

/// The sizes that every module has variants for, the likeliest first: small, middling and large
/// ones, each 8 times the last. Where a kernel has several sizes, such as a decoder's new and past
/// tokens, each is also small while the others are large.
std::vector<Dimensions> standard_sizes(const Model& model, const ModelKernel& kernel);

}  // namespace hone
