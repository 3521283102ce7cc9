#include "runners/module_calls.h"

#include <map>

#include "runners/time_kernels.h"
#include "runtime/base/error.h"
#include "runtime/vm/executor.h"

namespace hone {
namespace {

rpc::CallTimes times_of(const Timing& timing) {
  rpc::CallTimes times{.median_ms = timing.median.count(),
                       .min_ms = timing.min.count(),
                       .low_ms = timing.low.count(),
                       .high_ms = timing.high.count(),
                       .runs = timing.runs};
  for (const Milliseconds round : timing.rounds) times.rounds_ms.push_back(round.count());
  return times;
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
      results.push_back({.times = times_of(timing)});
  } else {
    for (const SavedCall& call : calls) results.push_back({call.outputs()});
  }
  for (size_t i = 0; job.profile && i < calls.size(); ++i)
    results[i].times.kernels =
        time_kernels(executors.at(job.calls[i].threads), calls[i], time_each);
  return results;
}

Timing timing_of(const rpc::CallResult& result) {
  const rpc::CallTimes& times = result.times;
  return {Milliseconds(times.median_ms),
          Milliseconds(times.min_ms),
          Milliseconds(times.low_ms),
          Milliseconds(times.high_ms),
          times.runs,
          std::vector<Milliseconds>(times.rounds_ms.begin(), times.rounds_ms.end())};
}

}  // namespace hone
