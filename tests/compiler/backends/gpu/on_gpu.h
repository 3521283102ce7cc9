#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"
#include "runtime/vm/bytecode.h"

namespace hone {

/// The device that HONE_TEST_DEVICE names; by default, the first of OpenCL's.
Target tested_gpu();

/// One kernel in a module of its own. The interpreter packs its constants.
struct GpuKernel {
  GpuKernel(const Kernel& kernel, const Schedule& schedule, const Target& target,
            const Bindings& sizes = {});

  /// Every buffer lies between fences, and the outputs start as NaN. Throws `InputError` when a
  /// checked index is out of range, and `Error` when a fence is broken.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

  Kernel kernel;
  std::optional<Kernel> prepare;
  vm::Executable executable;
};

}  // namespace hone
