#pragma once

#include <cstddef>
#include <cstdint>

/// How the runtime and generated CPU code call each other. Stored modules depend on every line.
///
/// A code image is an ELF shared object. For a kernel with symbol S it exports a `KernelFunction`
/// named S and a `ScratchFunction` named S_scratch. Its undefined symbols are those of libc, libm
/// and libgcc_s.
namespace hone {

enum class KernelStatus : int32_t { ok = 0, index_out_of_range = 1 };

struct KernelContext;

/// Runs one iteration of a parallel loop, with scratch that no other running task has.
using TaskFunction = KernelStatus (*)(const KernelContext* context, int64_t task,
                                      std::byte* thread_scratch);

struct KernelContext {
  /// Dense and row-major, aligned to their elements. Outputs overlap no other buffer.
  void* const* buffers;
  /// The values of the kernel's symbolic sizes.
  const int64_t* sizes;
  /// For all threads. Like their own, it is aligned to `buffer_alignment` and need not be kept.
  std::byte* common_scratch;
  /// Runs tasks 0 to `count` - 1 in any order and waits. Returns a failed task's status, or `ok`.
  /// Calls never nest, and `count` may be 0.
  KernelStatus (*parallel_for)(const KernelContext* context, TaskFunction task, int64_t count);
  /// For `parallel_for`; generated code does not read it.
  void* executor;
};

using KernelFunction = KernelStatus (*)(const KernelContext* context);

struct ScratchSizes {
  int64_t common_bytes;
  int64_t thread_bytes;
};

using ScratchFunction = void (*)(const int64_t* sizes, ScratchSizes* result);

}  // namespace hone
