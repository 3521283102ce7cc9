#pragma once

#include <functional>
#include <stop_token>
#include <vector>

#include "rpc/module_jobs.h"
#include "runners/benchmark.h"

namespace hone {

/// Makes a job's calls in this process. The caller holds the `HostLock`. Throws `InputError` for a
/// module that cannot run on its inputs, and `Error` if stopped. `confine` is called once the
/// device's meters are open, and before any module is loaded.
std::vector<rpc::CallResult> carry_out(const rpc::ModuleJob& job, const std::stop_token& stop = {},
                                       const std::function<void()>& confine = {});

Timing timing_of(const rpc::CallResult& result);

}  // namespace hone
