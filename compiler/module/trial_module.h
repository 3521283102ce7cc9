#pragma once

#include <string>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"
#include "runtime/vm/module.h"

namespace hone {

/// The bytes of the module that one trial runs. Its functions' inputs and outputs bear the names of
/// the kernel's tensors, and their shapes are static: `sizes` gives the kernel's symbolic sizes,
/// which the code still takes at run time, as it would in a model.
///
/// - "prepare" is there only if the schedule packs constants. It takes some of the kernel's
///   constant inputs, and returns tensors with new names.
/// - "main" takes those of the kernel's inputs that it still reads, then the outputs of "prepare".
///   It returns the kernel's outputs, in order.
///
/// Throws `IllegalSchedule`. May be called from several threads.
std::string build_trial_module(const Kernel& kernel, const Schedule& schedule, const Target& target,
                               const Dimensions& sizes = {});

}  // namespace hone
