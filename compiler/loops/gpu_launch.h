#pragma once

#include <string>
#include <vector>

#include "compiler/loops/loop_ir.h"

/// What a GPU's emitters and the host agree on about a phase.
namespace hone::gpu {

/// The most that one instruction of a thread loads or stores.
inline constexpr int64_t widest_vector_bytes = 16;

/// The name of the buffer that is set to 1 when an index is out of range.
inline constexpr const char* failure_flag = "failed.";

/// The name of a launch's function.
std::string entry_name(const std::string& symbol, size_t launch);

struct Parameter {
  size_t buffer;  ///< Its number in `LoopKernel::buffers`.
  bool is_written;
};

/// The buffers that a launch uses. Its function takes these, the kernel's sizes, and then the
/// block's tensor maps.
std::vector<Parameter> parameters_of(const LoopKernel& kernel, const Phase& launch);

/// How many elements to declare for a shared buffer: whole vectors, since a guarded read may take
/// the first one instead.
int64_t shared_elements(const Buffer& shared);

/// Where each of a block's shared buffers starts if they lie in one piece, and last where that
/// ends.
std::vector<int64_t> shared_offsets(const ThreadBlock& block);

/// The shared memory that the host must ask for at a launch. It is 0 if the code can declare it.
int64_t dynamic_shared_bytes(const ThreadBlock& block);

}  // namespace hone::gpu
