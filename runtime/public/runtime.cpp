#include <hone/runtime.h>

#include <algorithm>
#include <deque>

#include "runtime/base/error.h"
#include "runtime/base/limits.h"
#include "runtime/devices/plugin/plugin.h"
#include "runtime/public/arguments.h"
#include "runtime/public/dlpack.h"
#include "runtime/public/handles.h"
#include "runtime/target/topology.h"
#include "runtime/vm/executor.h"

namespace hone {
namespace {

struct HostCall : hone_host_call {
  std::vector<Tensor> returned;
};

HostFunction host_function(const std::string& name, hone_host_function function, void* context) {
  return [=](std::span<const Tensor> args, std::vector<Tensor>& results) {
    std::vector<DLTensor> tensors;
    std::deque<DescribedTensor> owners;
    for (const Tensor& arg : args) tensors.push_back(owners.emplace_back(arg).view());
    for (const Tensor& result : results) tensors.push_back(owners.emplace_back(result).view());
    HostCall call{{args.size(), tensors.data(), results.size(), tensors.data() + args.size()}};
    const hone_status status = function(context, &call);
    if (status == HONE_BAD_INPUT) throw InputError("the host function {} refused its input", name);
    if (status != HONE_OK) throw Error("the host function {} failed", name);
    results.insert(results.end(), call.returned.begin(), call.returned.end());
  };
}

}  // namespace
}  // namespace hone

using hone::guard;
using hone::required;

struct hone_module {
  explicit hone_module(hone::Module loaded) : module(std::move(loaded)) {
    for (const auto& signature : module.functions()) functions.emplace_back(module, signature);
  }

  hone::Module module;
  std::deque<hone::DescribedFunction> functions;  ///< In the module's order.
  int threads = std::min(module.target().threads, hone::usable_cores());
};

const char* hone_last_error() { return hone::last_error.c_str(); }

const char* hone_version() { return HONE_VERSION; }

hone_status hone_plugin_load(const char* path) {
  return guard([&] { hone::Plugin::load(required(path, "the path")); });
}

hone_status hone_module_load(const char* path, hone_module** module) {
  return hone_module_load_on(path, nullptr, module);
}

hone_status hone_module_load_on(const char* path, const char* device, hone_module** module) {
  return guard([&] {
    *required(module, "the place for the module") = nullptr;
    *module = new hone_module(
        hone::Module::load(required(path, "the path"), device == nullptr ? "" : device));
  });
}

hone_status hone_module_from_bytes(const void* bytes, size_t size, hone_module** module) {
  return hone_module_from_bytes_on(bytes, size, nullptr, module);
}

hone_status hone_module_from_bytes_on(const void* bytes, size_t size, const char* device,
                                      hone_module** module) {
  return guard([&] {
    *required(module, "the place for the module") = nullptr;
    const auto* start = static_cast<const char*>(required(bytes, "the pointer to the bytes"));
    *module = new hone_module(
        hone::Module::from_bytes(hone::copy_bytes({start, size}), device == nullptr ? "" : device));
  });
}

void hone_module_free(hone_module* module) { delete module; }

DLDevice hone_module_device(const hone_module* module) {
  return module == nullptr ? DLDevice{kDLCPU, 0} : hone::dlpack_device_of(module->module);
}

int hone_module_threads(const hone_module* module) {
  return module == nullptr ? 0 : module->threads;
}

hone_status hone_module_function(const hone_module* module, const char* name,
                                 const hone_function** function) {
  return guard([&] {
    *required(function, "the place for the function") = nullptr;
    const hone::Module& loaded = required(module, "the module")->module;
    const hone::FunctionSignature& signature = loaded.function(required(name, "the name"));
    *function = &module->functions[&signature - loaded.functions().data()];
  });
}

hone_status hone_executor_create(int threads, hone_executor** executor) {
  return guard([&] {
    *required(executor, "the place for the executor") = nullptr;
    if (threads < 1 || threads > hone::limits::threads) {
      throw hone::InputError("threads must be from 1 to {}, not {}", hone::limits::threads,
                             threads);
    }
    *executor = new hone_executor(threads);
  });
}

void hone_executor_free(hone_executor* executor) {
  // A forked copy would wait for threads that it does not have.
  if (executor != nullptr && executor->owner == getpid()) delete executor;
}

hone_status hone_run(hone_executor* executor, const hone_function* function, const DLTensor* inputs,
                     size_t input_count, DLManagedTensor** outputs, size_t output_count) {
  return hone::give_outputs(outputs, output_count, [&] {
    const hone::Module& module = hone::described(function).module;
    const hone::FunctionSignature& signature = *hone::described(function).signature;
    hone::require_count(outputs, output_count, signature.outputs, "output");
    const auto given = hone::view_all(inputs, input_count, signature.inputs, "input");
    return required(executor, "the executor")->run(module, signature.name, given);
  });
}

hone_status hone_run_into(hone_executor* executor, const hone_function* function,
                          const DLTensor* inputs, size_t input_count, const DLTensor* outputs,
                          size_t output_count) {
  return guard([&] {
    const hone::DescribedFunction& callee = hone::described(function);
    const hone::FunctionSignature& signature = *callee.signature;
    const auto given = hone::view_all(inputs, input_count, signature.inputs, "input");
    const auto results = hone::view_all(outputs, output_count, signature.outputs, "output");
    hone::require_apart(given, results, signature);
    required(executor, "the executor")->run_into(callee.module, signature.name, given, results);
  });
}

hone_status hone_run_on_stream(hone_executor* executor, const hone_function* function,
                               const DLTensor* inputs, size_t input_count,
                               DLManagedTensor** outputs, size_t output_count, void* stream) {
  return hone::give_outputs(outputs, output_count, [&] {
    const hone::Module& module = hone::described(function).module;
    const hone::FunctionSignature& signature = *hone::described(function).signature;
    hone::require_count(outputs, output_count, signature.outputs, "output");
    const auto given = hone::view_all(inputs, input_count, signature.inputs, "input", module);
    return required(executor, "the executor")->run_on(stream, module, signature.name, given);
  });
}

hone_status hone_run_into_on_stream(hone_executor* executor, const hone_function* function,
                                    const DLTensor* inputs, size_t input_count,
                                    const DLTensor* outputs, size_t output_count, void* stream) {
  return guard([&] {
    const hone::Module& module = hone::described(function).module;
    const hone::FunctionSignature& signature = *hone::described(function).signature;
    const auto given = hone::view_all(inputs, input_count, signature.inputs, "input", module);
    const auto results = hone::view_all(outputs, output_count, signature.outputs, "output", module);
    hone::require_apart(given, results, signature);
    required(executor, "the executor")->run_into_on(stream, module, signature.name, given, results);
  });
}

hone_status hone_output_use_on_stream(const DLManagedTensor* output, void* stream) {
  return guard([&] { hone::stream_memory_of(*required(output, "the output")).use_on(stream); });
}

hone_status hone_executor_wait(hone_executor* executor) {
  return guard([&] { required(executor, "the executor")->wait(); });
}

hone_status hone_executor_keep(hone_executor* executor, void* object, void (*release)(void*)) {
  return guard([&] {
    const std::shared_ptr<void> owner(object, required(release, "the function to release it"));
    required(executor, "the executor")->keep(owner);
  });
}

hone_status hone_executor_register(hone_executor* executor, const char* name,
                                   hone_host_function function, void* context) {
  return guard([&] {
    const std::string text = required(name, "the name");
    required(executor, "the executor")
        ->register_function(text,
                            hone::host_function(text, required(function, "the function"), context));
  });
}

hone_status hone_host_return(hone_host_call* call, const DLTensor* result) {
  return guard([&] {
    auto& returned = static_cast<hone::HostCall*>(required(call, "the call"))->returned;
    const hone::Tensor given = hone::view_dlpack(*required(result, "the result"), "result",
                                                 std::to_string(returned.size()));
    const hone::Tensor& copy = returned.emplace_back(given.dtype(), given.shape());
    std::ranges::copy(given.bytes(), copy.bytes().begin());
  });
}
