#include "tests/compiler/random/run_kernel.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/plain.h"
#include "compiler/emit/llvm/link_image.h"
#include "compiler/kernel/polynomial.h"
#include "runtime/devices/cpu/code_image.h"
#include "runtime/target/cpu.h"
#include "tests/compiler/random/emulate_arm.h"

namespace hone {
namespace {

constexpr std::byte poison{0xff};

Tensor fenced_tensor(DType dtype, const std::vector<int64_t>& shape) {
  const int64_t bytes = Tensor(dtype, shape, nullptr).element_count() * byte_size(dtype);
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t usable = ceil_div(bytes, page) * page;
  auto* start = static_cast<std::byte*>(
      mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + page, usable, PROT_READ | PROT_WRITE);
  std::fill_n(start + page, usable, poison);
  return {dtype, shape, {start + page + usable - bytes, [=](std::byte*) {
                           munmap(start, usable + 2 * page);
                         }}};
}

KernelStatus run_backwards(const KernelContext* context, TaskFunction task, int64_t count) {
  const auto scratch = static_cast<Tensor*>(context->executor)->bytes();
  KernelStatus status = KernelStatus::ok;
  while (status == KernelStatus::ok && count-- > 0) {
    std::ranges::fill(scratch, poison);
    status = task(context, count, scratch.data());
  }
  return status;
}

using Tensors = std::map<std::string, Tensor>;

using Call = std::function<KernelStatus(const std::vector<Tensor>&, const std::vector<int64_t>&)>;

Call native_call(const std::string& bytes) {
  return [image = std::make_shared<CodeImage>(bytes)](const std::vector<Tensor>& tensors,
                                                      const std::vector<int64_t>& sizes) {
    std::vector<void*> buffers;
    buffers.reserve(tensors.size());
    for (const Tensor& tensor : tensors) buffers.push_back(tensor.bytes().data());
    const KernelEntry entry = image->find_kernel("tested");
    ScratchSizes scratch{};
    entry.scratch_sizes(sizes.data(), &scratch);
    const Tensor common = fenced_tensor(DType::u8, {scratch.common_bytes});
    Tensor own = fenced_tensor(DType::u8, {scratch.thread_bytes});
    const KernelContext context{buffers.data(), sizes.data(), common.bytes().data(), run_backwards,
                                &own};
    return entry.run(&context);
  };
}

/// Gives a function that adds the kernel's outputs to tensors that hold its inputs.
std::function<void(Tensors&)> load_kernel(const Kernel& kernel, const Schedule& schedule,
                                          const Target& target, const Bindings& sizes) {
  const CompiledKernel compiled = compile_kernel(kernel, schedule, target, "tested");
  std::function<void(Tensors&)> prepare;
  if (compiled.prepare)
    prepare = load_kernel(*compiled.prepare, quick_schedule(*compiled.prepare, target), target, {});
  const std::string image = link_image({compiled.object});
  const Call call =
      target.triple == host_triple() ? native_call(image) : std::bind_front(emulate_arm, image);
  return [=](Tensors& tensors) {
    if (prepare) prepare(tensors);
    const Kernel bound = bind_sizes(kernel, sizes);
    for (const std::string& name : kernel.outputs) {
      const TensorType type = bound.type_of(name);
      tensors.emplace(name, fenced_tensor(type.dtype, static_shape(type.shape).value()));
    }
    std::vector<Tensor> buffers;
    for (const std::string& name : compiled.buffers) buffers.push_back(tensors.at(name));
    std::vector<int64_t> values;
    for (const std::string& name : sizes_of(kernel)) values.push_back(sizes.at(name)->integer);
    if (call(buffers, values) != KernelStatus::ok) throw InputError("an index is out of range");
  };
}

double rounding_of(DType dtype) {
  if (dtype == DType::f64) return 1e-11;
  if (dtype == DType::f32) return 1e-4;
  return dtype == DType::f16 ? 2e-3 : 2e-2;
}

}  // namespace

std::vector<Target> host_targets() {
  std::vector<Target> targets{host_target()};
  for (const std::string prefix : {"avx512", "avx"}) {
    Target narrower = targets.back();
    std::erase_if(narrower.features, [&](const std::string& feature) {
      return feature.starts_with(prefix) || feature.starts_with("amx") ||
             (prefix == "avx" && (feature == "fma" || feature == "f16c"));
    });
    if (narrower.vector_bytes() < targets.back().vector_bytes()) targets.push_back(narrower);
  }
  return targets;
}

bool runs_here(const Target& target) {
  return target.triple == host_triple() ? can_run(host_target(), target)
                                        : target.triple == arm_triple && can_emulate_arm();
}

std::vector<Tensor> random_inputs(const Kernel& kernel, const Bindings& sizes,
                                  std::mt19937_64& random) {
  std::vector<Tensor> inputs;
  for (const Input& input : bind_sizes(kernel, sizes).inputs) {
    const Tensor& tensor =
        inputs.emplace_back(input.type.dtype, static_shape(input.type.shape).value());
    for (int64_t i = 0; i < tensor.element_count(); ++i) {
      if (is_float(tensor.dtype())) {
        tensor.set_float(i, std::uniform_real_distribution(-2.0, 2.0)(random));
      } else {
        tensor.set_integer(i, tensor.dtype() == DType::boolean
                                  ? static_cast<int64_t>(random() % 2)
                                  : static_cast<int64_t>(random() % 41) - 20);
      }
    }
  }
  return inputs;
}

std::vector<Tensor> run_compiled(const Kernel& kernel, const Schedule& schedule,
                                 const Target& target, const std::vector<Tensor>& inputs,
                                 const Bindings& sizes) {
  return compiled_function(kernel, schedule, target, sizes)(inputs);
}

Computation compiled_function(const Kernel& kernel, const Schedule& schedule, const Target& target,
                              const Bindings& sizes) {
  return [kernel,
          run = load_kernel(kernel, schedule, target, sizes)](const std::vector<Tensor>& inputs) {
    Tensors tensors;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor copy = fenced_tensor(inputs[i].dtype(), inputs[i].shape());
      std::ranges::copy(inputs[i].bytes(), copy.bytes().begin());
      tensors.emplace(kernel.inputs[i].name, copy);
    }
    run(tensors);
    std::vector<Tensor> outputs;
    outputs.reserve(kernel.outputs.size());
    for (const std::string& name : kernel.outputs) outputs.push_back(tensors.at(name));
    return outputs;
  };
}

testing::AssertionResult agree(const std::vector<Tensor>& actual,
                               const std::vector<Tensor>& expected) {
  for (size_t output = 0; output < expected.size(); ++output) {
    const Tensor& got = actual.at(output);
    const Tensor& wanted = expected[output];
    if (got.shape() != wanted.shape())
      return testing::AssertionFailure() << "output " << output << " has the wrong shape";
    double squares = 0;
    for (int64_t i = 0; i < wanted.element_count(); ++i) {
      if (std::isfinite(wanted.get_float(i))) squares += wanted.get_float(i) * wanted.get_float(i);
    }
    // A lone result may have cancelled to nearly nothing, so the inputs' scale is the floor.
    const double scale =
        std::max(std::sqrt(squares / static_cast<double>(wanted.element_count())), 0.1);
    for (int64_t i = 0; i < wanted.element_count(); ++i) {
      const double a = got.get_float(i);
      const double b = wanted.get_float(i);
      const bool same = !is_float(wanted.dtype()) ? got.get_integer(i) == wanted.get_integer(i)
                        : std::isfinite(b) ? std::fabs(a - b) <= rounding_of(wanted.dtype()) *
                                                                     (std::fabs(b) + scale)
                                           : a == b || (std::isnan(a) && std::isnan(b));
      if (!same)
        return testing::AssertionFailure()
               << "output " << output << ", element " << i << " is " << a << ", not " << b;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace hone
