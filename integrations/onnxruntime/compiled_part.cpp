#include "integrations/onnxruntime/compiled_part.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <utility>

#include "integrations/onnxruntime/status.h"

namespace hone::ort {
namespace {

std::vector<size_t> places_of(const std::vector<TensorSignature>& tensors,
                              const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<size_t> places;
  for (const TensorSignature& tensor : tensors) {
    const auto found = std::ranges::find(
        values, tensor.name, [](const Ort::ConstValueInfo& each) { return each.GetName(); });
    if (found == values.end()) throw Error("ONNX Runtime's fused node lacks '{}'", tensor.name);
    places.push_back(found - values.begin());
  }
  return places;
}

Tensor view(DType dtype, std::vector<int64_t> shape, const void* data) {
  return {dtype,
          std::move(shape),
          {std::shared_ptr<void>(), static_cast<std::byte*>(const_cast<void*>(data))}};
}

/// Takes up to `pool.threads()` threads of the session for the whole of `work`. The first to come
/// does it, and the others are its workers. So kernels start without waking anyone, and the work
/// is done however few threads the session has.
void run_with_team(const Ort::KernelContext& context, ThreadPool& pool,
                   const std::function<void()>& work) {
  if (pool.threads() == 1) return work();
  std::atomic<int> arrived = 0;
  std::atomic<bool> done = false;
  std::exception_ptr failure;
  auto join = [&] {
    if (const int thread = arrived++; thread > 0) return pool.help(thread, done);
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    done = true;
  };
  context.ParallelFor([](void* self, size_t) { (*static_cast<decltype(join)*>(self))(); },
                      pool.threads(), 0, &join);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

std::shared_ptr<Executor> Executors::take(int threads) {
  const std::lock_guard lock(mutex_);
  if (idle_.empty())
    idle_.push_back(std::make_unique<Executor>(threads, ThreadPool::Workers::borrowed));
  Executor* executor = idle_.back().release();
  idle_.pop_back();
  return {executor, [this](Executor* returned) {
            const std::lock_guard again(mutex_);
            idle_.emplace_back(returned);
          }};
}

CompiledPart::CompiledPart(std::shared_ptr<PartModules> modules, const Ort::ConstNode& fused,
                           Executors& executors)
    : OrtNodeComputeInfo{ORT_API_VERSION},
      modules_(std::move(modules)),
      executors_(&executors),
      inputs_(places_of(modules_->usual().function("main").inputs, fused.GetInputs())),
      outputs_(places_of(modules_->usual().function("main").outputs, fused.GetOutputs())) {
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return status_of([&] { static_cast<CompiledPart*>(self)->run(Ort::KernelContext(context)); });
  };
}

void CompiledPart::run(const Ort::KernelContext& context) const {
  const FunctionSignature& main = modules_->usual().function("main");
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Ort::ConstValue input = context.GetInput(inputs_[i]);
    inputs.push_back(view(main.inputs[i].dtype, input.GetTensorTypeAndShapeInfo().GetShape(),
                          input.GetTensorRawData()));
  }
  try {
    run_module(modules_->usual(), inputs, context);
  } catch (const InputError&) {
    const std::optional<Module> loosened = modules_->loosened_for(inputs);
    if (!loosened) throw;
    run_module(*loosened, inputs, context);
  }
}

void CompiledPart::run_module(const Module& module, const std::vector<Tensor>& inputs,
                              const Ort::KernelContext& context) const {
  const FunctionSignature& main = module.function("main");
  const auto output = [&](size_t i, const std::vector<int64_t>& shape) {
    return view(main.outputs[i].dtype, shape,
                context.GetOutput(outputs_[i], shape).GetTensorRawData());
  };
  const std::shared_ptr<Executor> executor = executors_->take(module.target().threads);
  std::vector<Tensor> outputs;
  if (const auto shapes = module.output_shapes("main", inputs)) {
    for (size_t i = 0; i < shapes->size(); ++i) outputs.push_back(output(i, (*shapes)[i]));
    return run_with_team(context, executor->pool(),
                         [&] { executor->run_into(module, "main", inputs, outputs); });
  }
  run_with_team(context, executor->pool(),
                [&] { outputs = executor->run(module, "main", inputs); });
  for (size_t i = 0; i < outputs.size(); ++i)
    std::ranges::copy(outputs[i].bytes(), output(i, outputs[i].shape()).bytes().begin());
}

}  // namespace hone::ort
