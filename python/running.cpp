#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <hone/runtime.hpp>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "python/bindings.h"

namespace hone::python {
namespace {

namespace nb = nanobind;
using runtime::Executor;
using runtime::Module;
using runtime::Session;

using Input = nb::ndarray<nb::ro>;
using Inputs = std::vector<std::optional<Input>>;
using Output = nb::ndarray<>;

template <typename Array>
DLTensor view_of(const Array& array) {
  const nb::dlpack::dtype dtype = array.dtype();
  return {.data = array.data_handle(),
          .device = {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
          .ndim = static_cast<int>(array.ndim()),
          .dtype = {dtype.code, dtype.bits, dtype.lanes},
          .shape = const_cast<int64_t*>(array.shape_ptr()),
          .strides = const_cast<int64_t*>(array.stride_ptr()),
          .byte_offset = array.byte_offset()};
}

/// `None` stands for an optional input's default.
std::vector<DLTensor> views_of(const hone_function& function, const Inputs& inputs) {
  std::vector<DLTensor> views;
  for (const std::optional<Input>& input : inputs) {
    const size_t i = views.size();
    const DLTensor* value = i < function.input_count ? function.inputs[i]->default_value : nullptr;
    if (!input && value == nullptr) throw nb::type_error("only an optional input may be None");
    views.push_back(input ? view_of(*input) : *value);
  }
  return views;
}

std::vector<DLTensor> views_of(const std::vector<Output>& outputs) {
  std::vector<DLTensor> views(outputs.size());
  std::ranges::transform(outputs, views.begin(), view_of<Output>);
  return views;
}

/// NumPy has no `bf16`, so those elements are given as their bits.
nb::object to_numpy(runtime::Tensor tensor) {
  const DLTensor& view = tensor->dl_tensor;
  const nb::capsule owner(tensor.release(), [](void* pointer) noexcept {
    runtime::Tensor(static_cast<DLManagedTensor*>(pointer)).reset();
  });
  const std::vector<size_t> shape(view.shape, view.shape + view.ndim);
  const uint8_t code = view.dtype.code == kDLBfloat ? uint8_t{kDLUInt} : view.dtype.code;
  return nb::ndarray<nb::numpy>(view.data, shape.size(), shape.data(), owner, nullptr,
                                {code, view.dtype.bits, 1})
      .cast();
}

nb::list describe(std::span<const hone_tensor_info* const> tensors) {
  nb::list described;
  for (const hone_tensor_info* tensor : tensors) {
    nb::list shape;
    for (int axis = 0; axis < tensor->ndim; ++axis) {
      if (tensor->shape[axis] >= 0) {
        shape.append(tensor->shape[axis]);
      } else if (*tensor->dimensions[axis] != 0) {
        shape.append(tensor->dimensions[axis]);
      } else {
        shape.append(nb::none());
      }
    }
    const std::string type = tensor->type;
    described.append(nb::make_tuple(tensor->name, type.substr(0, type.find('[')), nb::tuple(shape),
                                    tensor->default_value != nullptr));
  }
  return described;
}

nb::tuple describe(const hone_function& function) {
  return nb::make_tuple(describe({function.inputs, function.input_count}),
                        describe({function.outputs, function.output_count}));
}

/// Calls `run` without the interpreter's lock.
template <typename Run>
nb::list results_of(const Run& run) {
  std::vector<runtime::Tensor> results;
  {
    const nb::gil_scoped_release unlocked;
    results = run();
  }
  nb::list outputs;
  for (runtime::Tensor& result : results) outputs.append(to_numpy(std::move(result)));
  return outputs;
}

nb::list run(Executor& executor, const Module& module, const std::string& function,
             const Inputs& inputs) {
  const hone_function& callee = module.function(function);
  return results_of([&] { return executor.run(callee, views_of(callee, inputs)); });
}

void run_into(Executor& executor, const Module& module, const std::string& function,
              const Inputs& inputs, const std::vector<Output>& outputs) {
  const nb::gil_scoped_release unlocked;
  const hone_function& callee = module.function(function);
  executor.run_into(callee, views_of(callee, inputs), views_of(outputs));
}

/// An output on a GPU. Capsules share it, so any number of libraries may take it.
class GpuOutput {
 public:
  explicit GpuOutput(runtime::Tensor tensor)
      : tensor_(std::make_shared<runtime::Tensor>(std::move(tensor))) {}

  std::vector<int64_t> shape() const { return {view().shape, view().shape + view().ndim}; }
  int gpu() const { return view().device.device_id; }
  void use_on(uintptr_t stream) const {
    runtime::use_on_stream(*tensor_, reinterpret_cast<void*>(stream));
  }

  /// A consumer renames the capsule when it takes over the duty to call the deleter.
  nb::object capsule() const {
    auto shared = std::make_unique<Shared>(Shared{{view(), nullptr, Shared::release}, tensor_});
    PyObject* made =
        PyCapsule_New(static_cast<DLManagedTensor*>(shared.get()), "dltensor", [](PyObject* self) {
          if (PyCapsule_IsValid(self, "dltensor") == 0) return;
          Shared::release(static_cast<DLManagedTensor*>(PyCapsule_GetPointer(self, "dltensor")));
        });
    if (made == nullptr) throw nb::python_error();
    std::ignore = shared.release();
    return nb::steal(made);
  }

 private:
  struct Shared : DLManagedTensor {
    static void release(DLManagedTensor* self) { delete static_cast<Shared*>(self); }

    std::shared_ptr<runtime::Tensor> owner;
  };

  const DLTensor& view() const { return (*tensor_)->dl_tensor; }

  std::shared_ptr<runtime::Tensor> tensor_;
};

/// Makes new outputs if there is no `outputs`. `held` has the numbers, among the inputs and then
/// the outputs, of the tensors that the executor must keep while the work is in flight.
std::vector<GpuOutput> run_on_stream(Executor& executor, const Module& module,
                                     const std::string& function, const Inputs& inputs,
                                     const std::optional<std::vector<Output>>& outputs,
                                     uintptr_t stream, const std::vector<size_t>& held) {
  std::pair<Inputs, std::vector<Output>> kept;
  for (const size_t i : held) {
    if (i < inputs.size()) {
      kept.first.push_back(inputs[i]);
    } else {
      kept.second.push_back(outputs.value().at(i - inputs.size()));
    }
  }
  const nb::gil_scoped_release unlocked;
  const hone_function& callee = module.function(function);
  auto* const handle = reinterpret_cast<void*>(stream);
  std::vector<GpuOutput> made;
  try {
    if (outputs) {
      executor.run_into_on_stream(callee, views_of(callee, inputs), views_of(*outputs), handle);
    } else {
      for (auto& output : executor.run_on_stream(callee, views_of(callee, inputs), handle))
        made.emplace_back(std::move(output));
    }
  } catch (...) {  // Some of the work may be in flight.
    executor.keep(std::move(kept));
    throw;
  }
  executor.keep(std::move(kept));
  return made;
}

using Pairs = std::vector<std::pair<std::string, std::string>>;

void create_session(Session* place, const Module& module, int64_t capacity, const Pairs& pairs) {
  std::vector<hone_state_pair> named;
  for (const auto& [input, output] : pairs) named.push_back({input.c_str(), output.c_str()});
  new (place) Session(module.function(), capacity, named);
}

void bind_session(nb::module_& core) {
  nb::class_<Session>(core, "Session")
      .def("__init__", create_session)
      .def("describe", [](const Session& session) { return describe(session.function()); })
      .def("run",
           [](Session& session, Executor& executor, const Inputs& inputs) {
             const std::vector<DLTensor> views = views_of(session.function(), inputs);
             return results_of([&] { return session.run(executor, views); });
           })
      .def("run_into",
           [](Session& session, Executor& executor, const Inputs& inputs,
              const std::vector<Output>& outputs) {
             const nb::gil_scoped_release unlocked;
             session.run_into(executor, views_of(session.function(), inputs), views_of(outputs));
           })
      .def("feed",
           [](Session& session, Executor& executor, const Inputs& inputs) {
             const nb::gil_scoped_release unlocked;
             session.feed(executor, views_of(session.function(), inputs));
           })
      .def_prop_ro("length", &Session::length)
      .def("truncate", &Session::truncate)
      .def("reset", &Session::reset)
      .def("set", [](Session& session, const std::string& name,
                     const Input& value) { session.set(name, view_of(value)); })
      .def("get", [](const Session& session, const std::string& name) {
        return to_numpy(session.get(name));
      });
}

}  // namespace

void bind_running(nb::module_& core) {
  bind_session(core);
  nb::class_<Module>(core, "Module")
      .def_static("load", &Module::load_on, nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("threads", &Module::threads)
      .def("describe", [](const Module& module, const std::string& name) {
        return describe(module.function(name));
      });
  nb::class_<Executor>(core, "Executor")
      .def(nb::init<int>())
      .def("run", run)
      .def("run_into", run_into)
      .def("run_on_stream", run_on_stream, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg(), nb::arg())
      .def("wait", &Executor::wait, nb::call_guard<nb::gil_scoped_release>());
  nb::class_<GpuOutput>(core, "GpuOutput")
      .def_prop_ro("shape", &GpuOutput::shape)
      .def_prop_ro("gpu", &GpuOutput::gpu)
      .def("use_on", &GpuOutput::use_on)
      .def("capsule", &GpuOutput::capsule);
}

}  // namespace hone::python
