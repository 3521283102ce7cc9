#pragma once

#include "runtime/devices/gpu/array.h"

namespace hone {

/// A copy on the device, between gaps whose pattern reads as NaN, so that a stray access nearby
/// spoils the result or leaves a mark. One that is further off faults or goes unseen.
gpu::Array fenced_copy(gpu::Device& device, const Tensor& tensor);

/// Whether the gaps around a `fenced_copy` still hold their pattern.
bool fences_stand(const gpu::Array& array);

}  // namespace hone
