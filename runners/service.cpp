#include "runners/service.h"

#include "rpc/wire.h"
#include "runners/base/this_device.h"
#include "runners/device_target.h"
#include "runners/module_runner.h"
#include "runners/runner.h"
#include "runners/runner_slot.h"
#include "runners/trial/fork_server.h"
#include "runners/trial_jobs.h"
#include "runtime/base/error.h"
#include "runtime/devices/traits.h"
#include "runtime/target/json.h"
#include "runtime/target/topology.h"

namespace hone {
namespace {

/// Pins the process, and describes the result for people.
std::string choose_cores(const ServiceOptions& options) {
  const std::vector<std::vector<int>> kinds = core_kinds(usable_cpus());
  const std::vector<int> chosen = options.cpus.empty() ? kinds.front() : parse_cpus(options.cpus);
  pin_to(chosen);
  if (core_kinds(chosen).size() > 1)
    options.log("the chosen CPUs are of several kinds, so timings may vary");
  std::string text = cpus_text(chosen);
  for (size_t i = 0; kinds.size() > 1 && i < kinds.size(); ++i)
    text += (i == 0 ? " of kinds " : " and ") + cpus_text(kinds[i]);
  return text;
}

/// `host` starts the default name.
RunnerOptions settle_in(const ServiceOptions& options, const std::string& host) {
  RunnerOptions runner{.log = options.log};
  rpc::Device& device = runner.device;
  device.cores = choose_cores(options);  // The target depends on it.
  const Target target = choose_target(options.device);
  device.key = options.key;
  device.target = to_json(target);
  device.name = options.name;
  if (device.name.empty())
    device.name = host + (options.device == "cpu" ? "" : "/" + options.device) +
                  (options.cpus.empty() ? "" : "/" + options.cpus);
  device.machine = machine_identity();
  device.most_threads = most_threads();
  device.compiler = options.compiler;
  device.version = rpc::program_version();
  device.memory_bytes = options.memory_mib > 0 ? options.memory_mib << 20 : usable_memory();
  runner.cache_bytes = options.cache_mib >= 0 ? options.cache_mib << 20 : device.memory_bytes / 8;
  if (options.max_drift_percent > 0 && traits_of(target).uses_host_cores)
    runner.drift_guard.emplace(options.max_drift_percent / 100.0, probe_speed);
  options.log(
      fmt::format("{} serves {} as {}, on CPUs {}, with {} MiB of memory and a cache of {} MiB",
                  device.name, options.key, describe(target), device.cores,
                  device.memory_bytes >> 20, runner.cache_bytes >> 20));
  return runner;
}

}  // namespace

void serve_device(const ServiceOptions& options, const std::stop_token& stop) {
  if (options.key.empty()) throw InputError("the key is empty");
  const rpc::Address address = rpc::Address::parse(options.tracker);
  const rpc::Token token = rpc::Token::read(rpc::token_path(options.token_file));
  RunnerOptions runner_options =
      settle_in(options, token.board().empty() ? host_name() : token.board());
  const Sandbox sandbox = sandbox_for(parse_target(runner_options.device.target));
  TrialRunner trials(options.builder, runner_options.device.memory_bytes, sandbox);
  ModuleRunner modules(runner_options.device.memory_bytes, sandbox);

  const RunnerSlot slot(address.text, runner_options.device, options.device);
  runner_options.device.instance = slot.instance();

  rpc::EventLoop loop;
  const auto run_job = [&](const rpc::Job& job, const std::stop_token& job_stop) {
    try {
      return job.kind == rpc::JobKind::trials ? run_trial_job(trials, job, job_stop)
                                              : modules.run(job, job_stop);
    } catch (const ForkServerLost&) {
      // Leaving returns the job to the queue, and lets a service manager start a sound runner.
      loop.post([] { throw ForkServerLost(); });
      throw;
    }
  };
  const Runner runner(loop, address, token, std::move(runner_options), run_job);
  loop.run_until(stop);
}

}  // namespace hone
