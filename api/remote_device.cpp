#include "api/remote_device.h"

#include "api/remote.h"
#include "runtime/error.h"
#include "runtime/executor.h"
#include "runtime/file.h"
#include "runtime/host_lock.h"

namespace hone {

std::vector<rpc::CallResult> call_remotely(const rpc::ModuleJob& job, const FleetRequest& fleet) {
  const std::unique_ptr<rpc::Client> client = connect(fleet);
  const rpc::PoolId pool = find_pool(*client, fleet);
  client->watch(pool, "");
  client->submit({.kind = job.time_each_ms > 0 ? rpc::JobKind::benchmark : rpc::JobKind::modules,
                  .pool = pool,
                  .priority = fleet.priority,
                  .parcel = rpc::pack(job)});
  std::optional<rpc::Report> report;
  while (!(report = client->wait(std::chrono::seconds(10)))) {
    if (const auto pulse = client->pulse(); pulse && pulse->devices == 0)
      throw Error("no device serves the pool {} any more", pool.key);
  }
  if (report->outcome == rpc::Outcome::refused || report->outcome == rpc::Outcome::too_large)
    throw InputError("{} refuses: {}", report->device, report->problem);
  if (report->outcome != rpc::Outcome::done)
    throw Error("{} failed: {}", report->device, report->problem);
  std::vector<rpc::CallResult> results = rpc::unpack_call_results(report->parcel);
  if (results.size() != job.calls.size()) throw Error("{} left calls unanswered", report->device);
  return results;
}

PortableModule PortableModule::open(const std::filesystem::path& path,
                                    const CompileOptions& options) {
  if (is_model_file(path)) {
    Model model = load_model(path, options);
    const std::vector<KernelPlan> plans = plan_kernels(model, options);
    return PortableModule(compile(std::move(model), plans));
  }
  const Bytes bytes = map_file(path);
  try {
    return PortableModule(bytes);
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

rpc::ModuleCall PortableModule::call(std::vector<Tensor> inputs,
                                     const TargetRequest& request) const {
  return {file, request.threads > 0 ? request.threads : module.target().threads, std::move(inputs)};
}

std::vector<Tensor> PortableModule::run(const std::vector<Tensor>& inputs,
                                        const TargetRequest& request) const {
  if (!request.fleet.key.empty())
    return call_remotely({{call(inputs, request)}}, request.fleet).front().outputs;
  const HostLock lock(HostLock::Purpose::work);
  return Executor(threads_to_run(module, request))
      .run(Module::from_bytes(file.bytes), "main", inputs);
}

}  // namespace hone
