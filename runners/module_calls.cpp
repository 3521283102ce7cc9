#include "runners/module_calls.h"

#include <algorithm>
#include <deque>
#include <map>

#include "runners/meters.h"
#include "runners/time_kernels.h"
#include "runners/timed_generation.h"
#include "runtime/base/error.h"
#include "runtime/vm/executor.h"

namespace hone {
namespace {

/// The sign test's probabilities underflow a little above this.
constexpr int most_rounds = 1000;

rpc::CallTimes times_of(const Timing& timing) {
  rpc::CallTimes times{.median_ms = timing.median.count(),
                       .min_ms = timing.min.count(),
                       .low_ms = timing.low.count(),
                       .high_ms = timing.high.count(),
                       .runs = timing.runs,
                       .p90_ms = timing.p90.count(),
                       .p99_ms = timing.p99.count(),
                       .max_ms = timing.max.count()};
  for (const Milliseconds round : timing.rounds) times.rounds_ms.push_back(round.count());
  return times;
}

/// A job's calls, on modules and executors that they share.
class Calls {
 public:
  Calls(const rpc::ModuleJob& job, const std::stop_token& stop, const Meters* meters)
      : job_(job),
        stop_(stop),
        meters_(meters),
        time_each_(job.time_each_ms),
        results_(job.calls.size()) {}

  std::vector<rpc::CallResult> call() && {
    std::vector<SavedCall> calls;
    for (const rpc::ModuleCall& call : job_.calls) {
      const Module& module = module_for(call);
      calls.emplace_back(executor_for(call), module, "main",
                         call.inputs.empty() ? complete_inputs(module, {}, {}) : call.inputs);
    }
    if (is_timed()) time(timers_of(calls));
    for (size_t i = 0; i < calls.size(); ++i) {
      if (!is_timed()) results_[i].outputs = calls[i].outputs();
      if (job_.profile) profile(i, calls[i]);
    }
    return std::move(results_);
  }

  std::vector<rpc::CallResult> generate() && {
    for (size_t i = 0; i < job_.calls.size(); ++i) {
      const rpc::ModuleCall& call = job_.calls[i];
      if (call.inputs.size() != 1)
        throw InputError("generating takes one prompt, not {} inputs", call.inputs.size());
      results_[i].outputs = {hone::generate(executor_for(call), module_for(call), call.inputs[0],
                                            call.generation.new_tokens)};
    }
    return std::move(results_);
  }

  std::vector<rpc::CallResult> time_generations() && {
    std::deque<TimedGeneration> generations;
    std::vector<TimedCall> timers;
    for (const rpc::ModuleCall& call : job_.calls) {
      timers.emplace_back(std::ref(
          generations.emplace_back(executor_for(call), module_for(call), call.generation)));
      if (job_.profile && !generations.back().keeps_its_past())
        throw InputError(
            "only a decoder whose cache grows in place can be profiled as it generates");
    }
    time(timers);
    for (size_t i = 0; job_.profile && i < timers.size(); ++i) profile(i, timers[i]);
    return std::move(results_);
  }

  bool is_timed() const { return time_each_.count() > 0; }

 private:
  void check_stop() const {
    if (stop_.stop_requested()) throw Error("interrupted");
  }

  const Module& module_for(const rpc::ModuleCall& call) {
    check_stop();
    const Bytes& file = call.module.bytes;
    if (!modules_.contains(file.data.get()))
      modules_.emplace(file.data.get(), Module::from_bytes(file));
    return modules_.at(file.data.get());
  }

  Executor& executor_for(const rpc::ModuleCall& call) {
    return executors_.try_emplace(call.threads, call.threads).first->second;
  }

  void time(std::vector<TimedCall> timers) {
    for (TimedCall& timer : timers) {
      timer = [this, timer] {
        check_stop();
        return timer();
      };
    }
    const std::vector<Timing> timings =
        time_in_turns(timers, time_each_, std::clamp(job_.most_rounds, usual_rounds, most_rounds));
    for (size_t i = 0; i < timings.size(); ++i) results_[i].times = times_of(timings[i]);
    for (size_t i = 0; meters_ != nullptr && i < timers.size(); ++i) {
      if (module_for(job_.calls[i]).device() != nullptr) continue;
      for (const auto& [name, value] : meters_->per_call(timers[i], time_each_ / 4))
        results_[i].times.counters.push_back({.name = name, .value = value});
    }
  }

  void profile(size_t i, const std::function<void()>& call) {
    results_[i].times.kernels = time_kernels(executor_for(job_.calls[i]), call, time_each_);
  }

  const rpc::ModuleJob& job_;
  std::stop_token stop_;
  const Meters* meters_;
  Milliseconds time_each_;
  std::map<int, Executor> executors_;
  std::map<const std::byte*, Module> modules_;
  std::vector<rpc::CallResult> results_;
};

}  // namespace

std::vector<rpc::CallResult> carry_out(const rpc::ModuleJob& job, const std::stop_token& stop,
                                       const std::function<void()>& confine) {
  const std::unique_ptr<Meters> meters = job.counters ? std::make_unique<Meters>() : nullptr;
  if (confine) confine();
  Calls calls(job, stop, meters.get());
  const auto generates = [](const rpc::ModuleCall& call) { return bool(call.generation); };
  if (std::ranges::none_of(job.calls, generates)) return std::move(calls).call();
  return calls.is_timed() ? std::move(calls).time_generations() : std::move(calls).generate();
}

Timing timing_of(const rpc::CallResult& result) {
  const rpc::CallTimes& times = result.times;
  return {Milliseconds(times.median_ms),
          Milliseconds(times.min_ms),
          Milliseconds(times.low_ms),
          Milliseconds(times.high_ms),
          times.runs,
          std::vector<Milliseconds>(times.rounds_ms.begin(), times.rounds_ms.end()),
          Milliseconds(times.p90_ms),
          Milliseconds(times.p99_ms),
          Milliseconds(times.max_ms)};
}

}  // namespace hone
