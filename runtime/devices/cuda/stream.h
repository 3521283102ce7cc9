#pragma once

#include <memory>

#include "runtime/devices/cuda/cuda_calls.h"
#include "runtime/devices/gpu/stream.h"

namespace hone::gpu::cuda {

/// The context must be current.
std::unique_ptr<BorrowingStream> make_stream(Handle context);

}  // namespace hone::gpu::cuda
