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

/// The buffers that a launch uses. Its function takes these, and then the kernel's sizes.
std::vector<Parameter> parameters_of(const LoopKernel& kernel, const Phase& launch);

/// How many elements to declare for a shared buffer: whole vectors, since a guarded read may take
/// the first one instead.
int64_t shared_elements(const Buffer& shared);

}  // namespace hone::gpu
