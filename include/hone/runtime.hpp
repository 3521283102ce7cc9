// Owning C++17 types for runtime.h, which gives the contracts. Link libhone-runtime.
//
// Failures throw `std::invalid_argument` if the input is at fault, and else `std::runtime_error`.
#pragma once

#include <hone/runtime.h>

#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace hone::runtime {

namespace detail {

inline void check(hone_status status) {
  if (status == HONE_BAD_INPUT) throw std::invalid_argument(hone_last_error());
  if (status != HONE_OK) throw std::runtime_error(hone_last_error());
}

struct Free {
  void operator()(hone_executor* executor) const { hone_executor_free(executor); }
  void operator()(hone_session* session) const { hone_session_free(session); }
  void operator()(DLManagedTensor* tensor) const { tensor->deleter(tensor); }
};

template <typename T>
constexpr uint8_t type_code() {
  static_assert(std::is_arithmetic_v<T>, "fill in a DLTensor for a 16-bit float type");
  if (std::is_same_v<T, bool>) return 6;
  if (std::is_floating_point_v<T>) return kDLFloat;
  return std::is_signed_v<T> ? kDLInt : kDLUInt;
}

}  // namespace detail

inline void load_plugin(const std::filesystem::path& path) {
  detail::check(hone_plugin_load(path.c_str()));
}

/// Describes the caller's dense array. It points to `shape`.
template <typename T>
DLTensor view(T* data, const std::vector<int64_t>& shape) {
  using Element = std::remove_const_t<T>;
  return {const_cast<Element*>(data),
          {kDLCPU, 0},
          static_cast<int>(shape.size()),
          {detail::type_code<Element>(), 8 * sizeof(T), 1},
          const_cast<int64_t*>(shape.data()),
          nullptr,
          0};
}

/// A view that holds its shape. The `DLTensor` that it gives points into it.
template <typename T>
struct View {
  T* data;
  std::vector<int64_t> shape;

  operator DLTensor() const { return view(data, shape); }  // NOLINT(google-explicit-constructor)
};

/// For a shape that is written in place, as in `view(pixels, {1, 3, 224, 224})`.
template <typename T>
View<T> view(T* data, std::vector<int64_t>&& shape) {
  return {data, std::move(shape)};
}

/// Says that the view's elements are on a CUDA GPU, as in `on_cuda(view(pixels, shape), 0)`.
inline DLTensor on_cuda(DLTensor tensor, int gpu) {
  tensor.device = {kDLCUDA, gpu};
  return tensor;
}

/// A result. `release()` hands it to any library that takes DLPack.
using Tensor = std::unique_ptr<DLManagedTensor, detail::Free>;

inline void use_on_stream(const Tensor& output, void* stream) {
  detail::check(hone_output_use_on_stream(output.get(), stream));
}

/// Copies are cheap, and threads may share one.
class Module {
 public:
  static Module load(const std::filesystem::path& path) {
    hone_module* module = nullptr;
    detail::check(hone_module_load(path.c_str(), &module));
    return Module(module);
  }

  static Module from_bytes(std::string_view bytes) {
    hone_module* module = nullptr;
    detail::check(hone_module_from_bytes(bytes.data(), bytes.size(), &module));
    return Module(module);
  }

  /// `device` is a name such as "cuda:1".
  static Module load_on(const std::filesystem::path& path, const std::string& device) {
    hone_module* module = nullptr;
    detail::check(hone_module_load_on(path.c_str(), device.c_str(), &module));
    return Module(module);
  }

  static Module from_bytes_on(std::string_view bytes, const std::string& device) {
    hone_module* module = nullptr;
    detail::check(hone_module_from_bytes_on(bytes.data(), bytes.size(), device.c_str(), &module));
    return Module(module);
  }

  /// It lives as long as any copy of the module.
  const hone_function& function(const std::string& name = "main") const {
    const hone_function* found = nullptr;
    detail::check(hone_module_function(module_.get(), name.c_str(), &found));
    return *found;
  }

  int threads() const { return hone_module_threads(module_.get()); }
  DLDevice device() const { return hone_module_device(module_.get()); }

 private:
  explicit Module(hone_module* module) : module_(module, hone_module_free) {}

  std::shared_ptr<hone_module> module_;
};

/// Use one for each calling thread.
class Executor {
 public:
  explicit Executor(int threads) {
    hone_executor* executor = nullptr;
    detail::check(hone_executor_create(threads, &executor));
    executor_.reset(executor);
  }

  std::vector<Tensor> run(const hone_function& function, const std::vector<DLTensor>& inputs) {
    std::vector<DLManagedTensor*> made(function.output_count);
    std::vector<Tensor> outputs(made.size());
    detail::check(hone_run(executor_.get(), &function, inputs.data(), inputs.size(), made.data(),
                           made.size()));
    for (size_t i = 0; i < made.size(); ++i) outputs[i].reset(made[i]);
    return outputs;
  }

  void run_into(const hone_function& function, const std::vector<DLTensor>& inputs,
                const std::vector<DLTensor>& outputs) {
    detail::check(hone_run_into(executor_.get(), &function, inputs.data(), inputs.size(),
                                outputs.data(), outputs.size()));
  }

  std::vector<Tensor> run_on_stream(const hone_function& function,
                                    const std::vector<DLTensor>& inputs, void* stream) {
    std::vector<DLManagedTensor*> made(function.output_count);
    std::vector<Tensor> outputs(made.size());
    detail::check(hone_run_on_stream(executor_.get(), &function, inputs.data(), inputs.size(),
                                     made.data(), made.size(), stream));
    for (size_t i = 0; i < made.size(); ++i) outputs[i].reset(made[i]);
    return outputs;
  }

  void run_into_on_stream(const hone_function& function, const std::vector<DLTensor>& inputs,
                          const std::vector<DLTensor>& outputs, void* stream) {
    detail::check(hone_run_into_on_stream(executor_.get(), &function, inputs.data(), inputs.size(),
                                          outputs.data(), outputs.size(), stream));
  }

  void wait() { detail::check(hone_executor_wait(executor_.get())); }

  /// Holds `object` until the calls on streams so far have finished.
  template <typename T>
  void keep(T object) {
    detail::check(hone_executor_keep(executor_.get(), new T(std::move(object)),
                                     [](void* kept) { delete static_cast<T*>(kept); }));
  }

  /// For `hone_executor_register`.
  hone_executor* get() const { return executor_.get(); }

 private:
  std::unique_ptr<hone_executor, detail::Free> executor_;
};

/// Carries a function's state from each call to the next.
class Session {
 public:
  Session(const hone_function& function, int64_t capacity,
          const std::vector<hone_state_pair>& pairs = {}) {
    hone_session* session = nullptr;
    detail::check(hone_session_create(&function, capacity, pairs.data(), pairs.size(), &session));
    session_.reset(session);
  }

  /// The inputs and outputs that are left to the caller.
  const hone_function& function() const { return *hone_session_function(session_.get()); }

  std::vector<Tensor> run(Executor& executor, const std::vector<DLTensor>& inputs) {
    std::vector<DLManagedTensor*> made(function().output_count);
    std::vector<Tensor> outputs(made.size());
    detail::check(hone_session_run(executor.get(), session_.get(), inputs.data(), inputs.size(),
                                   made.data(), made.size()));
    for (size_t i = 0; i < made.size(); ++i) outputs[i].reset(made[i]);
    return outputs;
  }

  void run_into(Executor& executor, const std::vector<DLTensor>& inputs,
                const std::vector<DLTensor>& outputs) {
    detail::check(hone_session_run_into(executor.get(), session_.get(), inputs.data(),
                                        inputs.size(), outputs.data(), outputs.size()));
  }

  void feed(Executor& executor, const std::vector<DLTensor>& inputs) {
    detail::check(hone_session_feed(executor.get(), session_.get(), inputs.data(), inputs.size()));
  }

  int64_t length() const { return hone_session_length(session_.get()); }
  void truncate(int64_t length) { detail::check(hone_session_truncate(session_.get(), length)); }
  void reset() { detail::check(hone_session_reset(session_.get())); }

  void set(const std::string& input, const DLTensor& value) {
    detail::check(hone_session_set(session_.get(), input.c_str(), &value));
  }

  Tensor get(const std::string& input) const {
    DLManagedTensor* value = nullptr;
    detail::check(hone_session_get(session_.get(), input.c_str(), &value));
    return Tensor(value);
  }

 private:
  std::unique_ptr<hone_session, detail::Free> session_;
};

}  // namespace hone::runtime
