#pragma once

#include "jobs_generated.h"

/// rpc/jobs.fbs says what their fields mean.
namespace hone {

using KernelCalls = rpc::wire::KernelCallsT;
using TimedKernel = rpc::wire::TimedKernelT;

}  // namespace hone
