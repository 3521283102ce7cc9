#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/loops/loop_pass.h"
#include "compiler/loops/slot.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"
#include "runtime/vm/bytecode.h"

namespace hone {

/// Goes up when the same schedule may give different code, so that old results are rechecked.
inline constexpr int generator_version = 2;

struct CompiledKernel {
  /// A relocatable object that exports `symbol` as runtime/devices/cpu/kernel_abi.h describes.
  std::string object;
  /// The tensors that the code takes, in order: inputs that it still reads, outputs of `prepare`,
  /// then the kernel's outputs. The sizes that it takes are `sizes_of(kernel)`.
  std::vector<std::string> buffers;
  /// Packs and transforms constants. Its inputs are some of the kernel's, under the same names; its
  /// shapes are static, and none of its inputs is marked constant.
  std::optional<Kernel> prepare;
  std::optional<vm::GpuCode> gpu;  ///< For a GPU, in place of `object`.
};

/// `symbol` is an identifier. Throws `IllegalSchedule`. May be called from several threads. With a
/// `slot`, which needs a CPU, the output's buffer is the whole that holds it.
CompiledKernel compile_kernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
                              const std::string& symbol, const LoopPass& pass = {},
                              const std::optional<Slot>& slot = {});

/// How the schedule has its constants prepared, far sooner than `compile_kernel` would say. It may
/// leave out what a guard adds, which is the same for every schedule of those rewrites.
std::optional<Kernel> preparation_of(const Kernel& kernel, const Schedule& schedule,
                                     const Target& target);

/// Links objects into one code image. The same objects give the same bytes.
std::string link_image(const std::vector<std::string>& objects);

enum class Listing : uint8_t { loops, llvm, assembly };

/// The code that `compile_kernel` generates, as text.
std::string list_kernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
                        const std::string& symbol, Listing listing);

}  // namespace hone
