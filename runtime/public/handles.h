#pragma once

#include <hone/runtime.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <new>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/error.h"
#include "runtime/public/dlpack.h"
#include "runtime/vm/executor.h"

/// What lies behind the C API's pointers, and how its functions report failure.
namespace hone {

inline thread_local std::string last_error;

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

/// Throws `InputError` unless it is one of a module's own functions.
inline const DescribedFunction& described(const hone_function* function) {
  const auto& callee = *static_cast<const DescribedFunction*>(required(function, "the function"));
  if (callee.signature != &callee.module.function(callee.name))
    throw InputError("the function is a session's; call it with hone_session_run");
  return callee;
}

/// Sets each of `outputs` to a tensor that `run` gives, or on failure to null.
template <typename Run>
hone_status give_outputs(DLManagedTensor** outputs, size_t count, const Run& run) {
  const std::span places(outputs, outputs == nullptr ? 0 : count);
  std::ranges::fill(places, nullptr);
  const hone_status status = guard([&] {
    auto results = run();
    for (size_t i = 0; i < places.size(); ++i) places[i] = to_dlpack(std::move(results[i]));
  });
  for (DLManagedTensor*& made : places) {
    if (status == HONE_OK || made == nullptr) continue;
    made->deleter(made);
    made = nullptr;
  }
  return status;
}

}  // namespace hone

struct hone_executor : hone::Executor {
  using Executor::Executor;
  pid_t owner = getpid();
};
