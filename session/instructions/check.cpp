#include "session/instructions/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "compiler/backends/backend.h"
#include "compiler/backends/plain.h"
#include "compiler/kernel/text.h"
#include "runtime/devices/traits.h"
#include "runtime/target/json.h"
#include "session/base/stop.h"
#include "session/instructions/findings.h"
#include "session/model/instructions.h"
#include "session/problems/kernel/trial_task.h"

namespace hone {
namespace {

/// A batch's own problem says nothing of its instruction, so it counts as an interruption.
Measurement run_probe(const InstructionProbe& probe, const Target& target, Fleet& fleet,
                      const std::stop_token& stop) {
  const Kernel kernel = parse_kernel(probe.kernel);
  const TrialCode plain{to_text(plain_schedule(kernel, target))};
  TrialBatch batch{.task = describe_task(kernel, {}, target, false, 0),
                   .plain = plain,
                   .incumbent = plain,
                   .candidates = {{probe.schedule}},
                   .only_check = true};
  batch.task.kernel = probe.kernel;  // Its schedule does not use the canonical names.
  fleet.submit({std::move(batch)});
  for (;; throw_if_stopped(stop)) {
    const std::optional<FinishedOrder> order = fleet.wait(std::chrono::milliseconds(100));
    if (!order) continue;
    if (order->result.problem.empty()) return order->result.measurements.at(0);
    return {Failure::interrupted, order->result.problem};
  }
}

class Checker {
 public:
  Checker(const Model& model, std::vector<InstructionProbe> probes, const DevicesAtHand& devices,
          const std::stop_token& stop)
      : model_(model),
        probes_(std::move(probes)),
        devices_(devices),
        stop_(stop),
        findings_(Findings::recall(model.target)) {}

  /// Those that are remembered to fail. A stored schedule may name one that no space offers.
  std::vector<std::string> known_failures() const {
    std::vector<std::string> names;
    for (const auto& [name, problem] : findings_.problems) {
      if (!problem.empty()) names.push_back(name);
    }
    return names;
  }

  bool fails(const std::string& name) {
    if (!verdicts_.contains(name)) verdicts_[name] = judge(name);
    return verdicts_[name];
  }

 private:
  template <typename... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) const {
    if (model_.warn) model_.warn(fmt::format(format, std::forward<Args>(args)...));
  }

  bool judge(const std::string& name) {
    const std::string device = describe(model_.target);
    if (const auto known = findings_.problems.find(name); known != findings_.problems.end()) {
      if (known->second.empty()) return false;
      warn("{} is not used, since it once failed its check on {}; to check again, delete {}", name,
           device, findings_.file.string());
      return true;
    }
    const auto probe = std::ranges::find(probes_, name, &InstructionProbe::instruction);
    Fleet* fleet = probe == probes_.end() ? nullptr : devices_();
    if (fleet == nullptr) return false;

    const Measurement result = run_probe(*probe, model_.target, *fleet, stop_);
    const bool passes = result.failure == Failure::none;
    if (!is_verdict(result.failure) && result.failure != Failure::timeout) {
      warn("{} is not used this time, since it could not be checked on {}: {}", name, device,
           result.detail);
      return true;
    }
    const std::string problem =
        passes ? "" : fmt::format("{}: {}", to_string(result.failure), result.detail);
    if (!passes)
      warn("{} is not used, since it failed its check on {} ({})", name, device, problem);
    try {
      Findings::remember(model_.target, name, problem);
    } catch (const Error& error) {
      warn("{} will be checked again next time: {}", name, error.what());
    }
    return !passes;
  }

  const Model& model_;
  std::vector<InstructionProbe> probes_;
  const DevicesAtHand& devices_;
  std::stop_token stop_;
  Findings findings_;
  std::map<std::string, bool> verdicts_;
};

/// Whether some kernel holds a value of a type that the probe multiplies.
bool has_types_of(const Model& model, const InstructionProbe& probe) {
  const std::vector<Input> factors = parse_kernel(probe.kernel).inputs;
  const auto is_factor = [&](const Expr& load) {
    return std::ranges::any_of(factors, [&](auto& each) { return each.type.dtype == load->dtype; });
  };
  return std::ranges::any_of(model.kernels, [&](const ModelKernel& kernel) {
    return std::ranges::any_of(kernel.kernel.stages, [&](const Stage& stage) {
      return stage.kind == Stage::Kind::reduce &&
             std::ranges::any_of(loads_of(stage.value), is_factor);
    });
  });
}

}  // namespace

void check_instructions(Model& model, const DevicesAtHand& devices, const std::stop_token& stop) {
  const std::vector<InstructionProbe> probes =
      backend_for(model.target).instruction_probes(model.target);
  if (probes.empty()) return;
  Checker checker(model, probes, devices, stop);
  if (traits_of(model.target).uses_host_cores) {
    // A CPU loses the instruction's feature, so its records need no condition.
    std::set<std::string> failed;
    for (const InstructionProbe& probe : probes) {
      if (has_types_of(model, probe) && checker.fails(probe.instruction))
        failed.insert(probe.instruction);
    }
    model.target = backend_for(model.target).with_failed(model.target, failed);
    return;
  }
  bar_instructions(model, [&](const std::string& name) { return checker.fails(name); });
  std::vector<std::string>& failed = model.target.gpu.value().failed_instructions;
  for (const std::string& name : checker.known_failures()) {
    if (std::ranges::count(failed, name) == 0) failed.push_back(name);
  }
}

void warn_of_unchecked(const Model& model, const std::set<std::string>& used) {
  std::vector<std::string> names;
  for (const InstructionProbe& probe : backend_for(model.target).instruction_probes(model.target)) {
    if (used.contains(probe.instruction) &&
        !Findings::recall(model.target).problems.contains(probe.instruction))
      names.push_back(probe.instruction);
  }
  if (names.empty() || !model.warn) return;
  model.warn(
      fmt::format("no device was at hand to check {}, which the module uses; run `hone verify` on "
                  "such a device",
                  fmt::join(names, " and ")));
}

}  // namespace hone
