#include <unistd.h>

#include <hone/runtime.h>

#include <algorithm>
#include <deque>
#include <new>

#include "runtime/base/error.h"
#include "runtime/base/limits.h"
#include "runtime/public/arguments.h"
#include "runtime/public/dlpack.h"
#include "runtime/target/topology.h"
#include "runtime/vm/executor.h"

namespace hone {
namespace {

thread_local std::string last_error;

/// No exception may cross into C.
template <typename Work>
hone_status guard(const Work& work) noexcept {
  try {
    work();
    return HONE_OK;
  } catch (const InputError& error) {
    last_error = error.what();
    return HONE_BAD_INPUT;
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  } catch (const std::exception& error) {
    last_error = error.what();
  }
  return HONE_FAILED;
}

template <typename T>
T* required(T* pointer, std::string_view what) {
  if (pointer == nullptr) throw InputError("{} is null", what);
  return pointer;
}

/// The C view of a function's inputs or of its outputs. It points into their signatures.
class TensorInfos {
 public:
  explicit TensorInfos(const std::vector<TensorSignature>& tensors) {
    for (const TensorSignature& tensor : tensors) {
      std::vector<const char*>& names = dimensions_.emplace_back();
      for (const std::string& name : tensor.dimensions) names.push_back(name.c_str());
      const DLTensor* default_value =
          tensor.default_value ? &defaults_.emplace_back(*tensor.default_value).view() : nullptr;
      infos_.push_back({tensor.name.c_str(), tensor.type_text.c_str(), to_dlpack(tensor.dtype),
                        static_cast<int>(tensor.shape.size()), tensor.shape.data(), names.data(),
                        default_value});
      pointers_.push_back(&infos_.back());
    }
  }

  const hone_tensor_info* const* data() const { return pointers_.data(); }

 private:
  std::deque<std::vector<const char*>> dimensions_;
  std::deque<DescribedTensor> defaults_;
  std::deque<hone_tensor_info> infos_;
  std::vector<const hone_tensor_info*> pointers_;
};

struct DescribedFunction : hone_function {
  DescribedFunction(Module owner, const FunctionSignature& function)
      : module(std::move(owner)),
        signature(&function),
        input_infos(function.inputs),
        output_infos(function.outputs) {
    hone_function::operator=({function.name.c_str(), function.inputs.size(), input_infos.data(),
                              function.outputs.size(), output_infos.data()});
  }

  Module module;
  const FunctionSignature* signature;
  TensorInfos input_infos;
  TensorInfos output_infos;
};

const DescribedFunction& described(const hone_function* function) {
  return *static_cast<const DescribedFunction*>(required(function, "the function"));
}

/// Sets each of `outputs` to a tensor that `run` gives, or on failure to null.
template <typename Run>
hone_status give_outputs(const hone_function* function, DLManagedTensor** outputs, size_t count,
                         const Run& run) {
  const std::span places(outputs, outputs == nullptr ? 0 : count);
  std::ranges::fill(places, nullptr);
  const hone_status status = guard([&] {
    const DescribedFunction& callee = described(function);
    require_count(outputs, count, callee.signature->outputs, "output");
    auto results = run(callee.module, *callee.signature);
    for (size_t i = 0; i < places.size(); ++i) places[i] = to_dlpack(std::move(results[i]));
  });
  for (DLManagedTensor*& made : places) {
    if (status == HONE_OK || made == nullptr) continue;
    made->deleter(made);
    made = nullptr;
  }
  return status;
}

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

struct hone_executor : hone::Executor {
  using Executor::Executor;
  pid_t owner = getpid();
};

const char* hone_last_error() { return hone::last_error.c_str(); }

const char* hone_version() { return HONE_VERSION; }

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
  const auto run = [&](const hone::Module& module, const hone::FunctionSignature& signature) {
    const auto given = hone::view_all(inputs, input_count, signature.inputs, "input");
    return required(executor, "the executor")->run(module, signature.name, given);
  };
  return hone::give_outputs(function, outputs, output_count, run);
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
  const auto run = [&](const hone::Module& module, const hone::FunctionSignature& signature) {
    const auto given = hone::view_all(inputs, input_count, signature.inputs, "input", module);
    return required(executor, "the executor")->run_on(stream, module, signature.name, given);
  };
  return hone::give_outputs(function, outputs, output_count, run);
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
