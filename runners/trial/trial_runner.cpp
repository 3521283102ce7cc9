#include "runners/trial/trial_runner.h"

#include "runners/trial/module_cache.h"
#include "runners/trial/worker.h"
#include "runtime/base/error.h"
#include "runtime/base/host_lock.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

ContentHash key_of(const TrialBatch& batch) {
  const TrialTask& task = batch.task;
  std::string text = fmt::format("{}\n{}\n{} {} {}", task.kernel, to_json(task.target), task.seed,
                                 to_string(task.precision), task.cold_constants);
  for (const auto& [name, size] : task.sizes) text += fmt::format(" {}={}", name, size);
  for (const TrialTensor& input : task.inputs) text += fmt::format(" {}:{}", input.low, input.high);
  // The reference of a user's code holds the inputs and results that the user gave.
  if (task.is_foreign) text += to_string(content_hash(batch.plain.module));
  return content_hash(text);
}

/// No candidate of a batch can be judged.
struct BatchProblem {
  std::string what;
  bool incumbent_failed = false;
  Failure failure = Failure::none;
};

}  // namespace

class TrialRunner::State {
 public:
  State(TrialBuilder builder, int64_t memory_bytes, Sandbox sandbox)
      : worker_(memory_bytes, sandbox), modules_(std::move(builder)) {}

  BatchResult run(const TrialBatch& batch, const std::stop_token& stop) {
    const auto deadline = std::chrono::steady_clock::now() + batch.batch_limit;
    const ContentHash key = key_of(batch);
    std::vector<const TrialCode*> codes{&batch.plain, &batch.incumbent};
    for (const TrialCode& candidate : batch.candidates) codes.push_back(&candidate);
    const std::vector<BuiltModule> built = modules_.build(key, batch.task, codes, stop);

    BatchResult result;
    try {
      for (size_t i = 0; i < batch.candidates.size(); ++i) {
        if (stop.stop_requested() || std::chrono::steady_clock::now() > deadline) break;
        // A worker that was replaced after the last trial must be equipped again.
        try {
          equip(key, batch, built[0], built[1], stop);
        } catch (const BatchProblem& problem) {
          // It may have been killed from outside, which should not cost the whole task.
          if (problem.failure != Failure::out_of_memory) throw;
          equip(key, batch, built[0], built[1], stop);
        }
        result.measurements.push_back(judge(batch, batch.candidates[i], built[i + 2], stop));
      }
    } catch (const BatchProblem& problem) {
      if (result.measurements.empty() && !stop.stop_requested() &&
          problem.failure != Failure::interrupted) {
        return {.problem = problem.what, .incumbent_failed = problem.incumbent_failed};
      }
    }
    result.measurements.resize(batch.candidates.size(), {.failure = Failure::interrupted});
    return result;
  }

 private:
  Measurement carry_out(const Order& order, const BuiltModule& module,
                        const std::stop_token& stop) {
    if (module.failure != Failure::none)
      return {.failure = module.failure, .detail = module.detail};
    const bool is_timed = order.role >= Order::Role::incumbent;
    const HostLock lock(is_timed ? HostLock::Purpose::timing : HostLock::Purpose::work, stop);
    if (stop.stop_requested()) return {.failure = Failure::interrupted};
    return worker_.carry_out(order, module.bytes, stop);
  }

  /// Leaves the worker with the task's reference and incumbent. Throws `BatchProblem`.
  void equip(const ContentHash& key, const TrialBatch& batch, const BuiltModule& plain,
             const BuiltModule& incumbent, const std::stop_token& stop) {
    Holdings holdings;
    try {
      holdings = worker_.select(key, batch.task, stop);
    } catch (const ForkServerLost&) {
      throw;
    } catch (const Error& error) {
      throw BatchProblem{error.what()};
    }
    const auto install = [&](const Order& order, const BuiltModule& module, const char* name) {
      const Measurement result = carry_out(order, module, stop);
      if (result.failure == Failure::none) return;
      throw BatchProblem{fmt::format("{} failed: {}", name, result.detail),
                         order.role == Order::Role::incumbent, result.failure};
    };
    if (!holdings.has_reference) {
      install({Order::Role::plain, {}, batch.reference_limit}, plain, reference_name(batch.task));
    }
    const ContentHash schedule = content_hash(batch.incumbent.schedule + batch.incumbent.module);
    if (holdings.incumbent != schedule && !batch.only_check) {
      install(
          {Order::Role::incumbent, schedule, batch.reference_limit}, incumbent,
          batch.task.is_foreign ? "the setting that others are timed against" : "the incumbent");
    }
  }

  Measurement judge(const TrialBatch& batch, const TrialCode& candidate, const BuiltModule& module,
                    const std::stop_token& stop) {
    if (batch.only_check)
      return carry_out({Order::Role::untimed, {}, batch.call_limit}, module, stop);
    const bool is_incumbent = candidate.schedule == batch.incumbent.schedule;
    const Order order{
        .role = batch.confirm && !is_incumbent ? Order::Role::finalist : Order::Role::contender,
        .limit = batch.call_limit,
        .incumbent_ratio = batch.incumbent_ratio};
    Measurement result = carry_out(order, module, stop);
    if (result.failure != Failure::none) return result;
    if (is_incumbent) {  // Its ratio to itself needs no measuring.
      result.ratio = 1;
      result.confirmed = true;
    }
    result.ratio *= batch.incumbent_ratio;
    return result;
  }

  Worker worker_;
  ModuleCache modules_;
};

TrialRunner::TrialRunner(TrialBuilder builder, int64_t memory_bytes, Sandbox sandbox)
    : state_(std::make_unique<State>(std::move(builder), memory_bytes, sandbox)) {}

TrialRunner::~TrialRunner() = default;

BatchResult TrialRunner::run(const TrialBatch& batch, const std::stop_token& stop) {
  return state_->run(batch, stop);
}

}  // namespace hone
