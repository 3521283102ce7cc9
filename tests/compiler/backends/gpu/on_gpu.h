#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"
#include "runtime/vm/bytecode.h"

namespace hone {

/// The device that HONE_TEST_DEVICE names; by default, the first of OpenCL's. A name such as sm_80
/// stands for `cuda_gpu(80)`.
Target tested_gpu();

/// The fake driver's GPU of capability 75, 80, 86, 89, 90 or 120, whose kernels run on the PTX
/// interpreter. A process can hold only one driver, so if HONE_TEST_DEVICE names a CUDA device,
/// this is that device, whatever its capability.
Target cuda_gpu(int capability);

/// One kernel in a module of its own. The interpreter packs its constants.
struct GpuKernel {
  GpuKernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
            const Bindings& sizes = {});

  /// Every buffer lies between fences, and the outputs start as NaN. Throws `InputError` when a
  /// checked index is out of range, and `Error` when a fence is broken or the PTX interpreter finds
  /// a fault.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

  Kernel kernel;
  std::optional<Kernel> prepare;
  vm::Executable executable;
};

}  // namespace hone
