#pragma once

#include <functional>
#include <vector>

#include "rpc/timed_kernel.h"
#include "runners/benchmark.h"
#include "runtime/vm/executor.h"

namespace hone {

/// Repeats `call`, which runs a model on `executor`, for about `duration`. Each kernel is timed in
/// its place in the model, with the caches as the ones before it leave them. The caller holds the
/// `HostLock`.
std::vector<TimedKernel> time_kernels(Executor& executor, const std::function<void()>& call,
                                      Milliseconds duration);

}  // namespace hone
