#include <unistd.h>

#include <hone/runtime.h>

#include <algorithm>
#include <deque>
#include <new>

#include "runtime/base/error.h"
#include "runtime/base/limits.h"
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

void require_count(const void* array, size_t count, const std::vector<TensorSignature>& tensors,
                   std::string_view role) {
  const auto required_count = std::ranges::count_if(
      tensors, [](const TensorSignature& tensor) { return !tensor.default_value; });
  if (count > tensors.size() || std::cmp_less(count, required_count)) {
    throw InputError("the function has {} {}s, not {}", tensors.size(), role, count);
  }
  if (count > 0 && array == nullptr) throw InputError("the array of {}s is null", role);
}

std::vector<Tensor> view_all(const DLTensor* given, size_t count,
                             const std::vector<TensorSignature>& tensors, std::string_view role) {
  require_count(given, count, tensors, role);
  std::vector<Tensor> views;
  views.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::optional<Tensor>& default_value = tensors[i].default_value;
    views.push_back(i >= count && default_value ? *default_value
                                                : view_dlpack(given[i], role, tensors[i].name));
  }
  return views;
}

bool overlap(const Tensor& first, const Tensor& second) {
  const std::span a = first.bytes();
  const std::span b = second.bytes();
  return std::max(a.data(), b.data()) < std::min(a.data() + a.size(), b.data() + b.size());
}

void require_apart(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                   const FunctionSignature& function) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto overlaps = [&](const Tensor& other) { return overlap(outputs[i], other); };
    if (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(outputs.first(i), overlaps)) {
      throw InputError("the output \"{}\" overlaps another tensor", function.outputs[i].name);
    }
  }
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
  return guard([&] {
    *required(module, "the place for the module") = nullptr;
    *module = new hone_module(hone::Module::load(required(path, "the path")));
  });
}

hone_status hone_module_from_bytes(const void* bytes, size_t size, hone_module** module) {
  return guard([&] {
    *required(module, "the place for the module") = nullptr;
    const auto* start = static_cast<const char*>(required(bytes, "the pointer to the bytes"));
    *module = new hone_module(hone::Module::from_bytes(std::string_view(start, size)));
  });
}

void hone_module_free(hone_module* module) { delete module; }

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
  const std::span places(outputs, outputs == nullptr ? 0 : output_count);
  std::ranges::fill(places, nullptr);
  const hone_status status = guard([&] {
    const hone::DescribedFunction& callee = hone::described(function);
    const hone::FunctionSignature& signature = *callee.signature;
    hone::require_count(outputs, output_count, signature.outputs, "output");
    const auto given = hone::view_all(inputs, input_count, signature.inputs, "input");
    auto results = required(executor, "the executor")->run(callee.module, signature.name, given);
    for (size_t i = 0; i < places.size(); ++i) places[i] = hone::to_dlpack(std::move(results[i]));
  });
  for (DLManagedTensor*& made : places) {
    if (status == HONE_OK || made == nullptr) continue;
    made->deleter(made);
    made = nullptr;
  }
  return status;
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
