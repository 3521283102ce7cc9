#include "runners/module_calls.h"

#include <map>

#include "runners/time_kernels.h"
#include "runtime/base/error.h"
#include "runtime/vm/executor.h"

namespace hone {
namespace {

rpc::CallResult result_of(const Timing& timing) {
  rpc::CallResult result{{},
                         timing.median.count(),
                         timing.min.count(),
                         timing.low.count(),
                         timing.high.count(),
                         timing.runs};
  for (const Milliseconds round : timing.rounds) result.rounds_ms.push_back(round.count());
  return result;
}

}  // namespace

std::vector<rpc::CallResult> carry_out(const rpc::ModuleJob& job, const std::stop_token& stop) {
  const auto check_stop = [&] {
    if (stop.stop_requested()) throw Error("interrupted");
  };
  std::map<int, Executor> executors;
  std::map<const std::byte*, Module> modules;
  std::vector<SavedCall> calls;
  for (const rpc::ModuleCall& call : job.calls) {
    check_stop();
    const Bytes& file = call.module.bytes;
    if (!modules.contains(file.data.get()))
      modules.emplace(file.data.get(), Module::from_bytes(file));
    const Module& module = modules.at(file.data.get());
    calls.emplace_back(executors.try_emplace(call.threads, call.threads).first->second, module,
                       "main", call.inputs.empty() ? complete_inputs(module, {}, {}) : call.inputs);
  }

  const Milliseconds time_each(job.time_each_ms);
  std::vector<rpc::CallResult> results;
  if (time_each.count() > 0) {
    std::vector<TimedCall> timers = timers_of(calls);
    for (TimedCall& timer : timers) {
      timer = [&check_stop, timer] {
        check_stop();
        return timer();
      };
    }
    for (const Timing& timing : time_in_turns(timers, time_each))
      results.push_back(result_of(timing));
  } else {
    for (const SavedCall& call : calls) results.push_back({call.outputs()});
  }
  for (size_t i = 0; job.profile && i < calls.size(); ++i)
    results[i].kernels = time_kernels(executors.at(job.calls[i].threads), calls[i], time_each);
  return results;
}

Timing timing_of(const rpc::CallResult& result) {
  return {Milliseconds(result.median_ms),
          Milliseconds(result.min_ms),
          Milliseconds(result.low_ms),
          Milliseconds(result.high_ms),
          result.runs,
          std::vector<Milliseconds>(result.rounds_ms.begin(), result.rounds_ms.end())};
}

}  // namespace hone
