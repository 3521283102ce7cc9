#include "session/timing/profile.h"

#include <algorithm>
#include <map>
#include <optional>

#include "compiler/kernel/flops.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "compiler/passes/access.h"
#include "compiler/schedule/rewrites/rewrites.h"
#include "runtime/vm/loaded_module.h"

namespace hone {
namespace {

using Seconds = std::chrono::duration<double>;

/// What one call of a kernel has to do.
struct Work {
  double flops = 0;
  double integer_operations = 0;  ///< In sums of integer products.
  int64_t weight_bytes = 0;
  int64_t other_bytes = 0;
  std::optional<KernelShapes> shapes;
};

double iterations(const Stage& stage, const Bindings& sizes) {
  return count_points(stage.axes, sizes) * count_points(stage.inner_axes, sizes);
}

/// How many of a tensor's elements the kernel has loads enough to reach. A stage of constants runs
/// when compiling, so only the part of it that is read counts.
double elements_read(const Kernel& kernel, const std::string& tensor, const Bindings& sizes) {
  const std::set<std::string> constants = constant_tensors(kernel);
  double read = 0;
  for (const Stage& stage : kernel.stages) {
    for (const Expr& load : loads_of(stage)) {
      if (load->name != tensor) continue;
      const bool is_prepared = constants.contains(stage.name) && !kernel.is_output(stage.name);
      read += is_prepared
                  ? elements_read(kernel, stage.name, sizes) * count_points(stage.inner_axes, sizes)
                  : iterations(stage, sizes);
    }
  }
  const Expr elements = element_count(kernel.type_of(tensor).shape);
  return std::min(read, static_cast<double>(evaluate_size(elements, sizes)));
}

/// The bytes of an input that no load reaches, as in most of an embedding table.
int64_t unread_bytes(const Kernel& kernel, const Input& input, const Bindings& sizes) {
  if (kernel.procedure) return 0;
  const auto read = static_cast<int64_t>(elements_read(kernel, input.name, sizes));
  return (evaluate_size(element_count(input.type.shape), sizes) - read) *
         byte_size(input.type.dtype);
}

/// `work` comes with the bytes of all the kernel's tensors.
Work work_of(const Kernel& kernel, const Bindings& sizes, Work work) {
  work.flops = count_flops(kernel, sizes);
  for (const Stage& stage : kernel.stages) {
    if (stage.kind == Stage::Kind::reduce && stage.value->op == Op::mul &&
        is_integer(stage.value->dtype)) {
      work.integer_operations += 2 * iterations(stage, sizes);
    }
    for_each_node(stage.value, [&](const Expr& node) {
      if (node->op == Op::dot4) work.integer_operations += 8 * iterations(stage, sizes);
    });
  }
  for (const Input& input : kernel.inputs) {
    int64_t& bytes = input.is_constant ? work.weight_bytes : work.other_bytes;
    bytes = std::max<int64_t>(bytes - unread_bytes(kernel, input, sizes), 0);
  }
  return work;
}

Work work_of(const Kernel& kernel, const Bindings& sizes) {
  const auto bytes_of = [&](const TensorType& type) {
    return evaluate_size(element_count(type.shape), sizes) * byte_size(type.dtype);
  };
  Work work;
  for (const Input& input : kernel.inputs) {
    (input.is_constant ? work.weight_bytes : work.other_bytes) += bytes_of(input.type);
  }
  for (const std::string& name : kernel.outputs) work.other_bytes += bytes_of(kernel.type_of(name));
  return work_of(kernel, sizes, work);
}

Work work_of(const KernelCalls& call) {
  Work work{.weight_bytes = call.weight_bytes, .other_bytes = call.bytes - call.weight_bytes};
  if (call.source.empty()) return work;
  const Kernel kernel = parse_kernel(call.source);
  const std::vector<std::string> names = sizes_of(kernel);
  Bindings sizes;
  for (size_t i = 0; i < names.size(); ++i) sizes[names[i]] = call.sizes.at(i);
  Work done = work_of(kernel, sizes, work);
  // One that writes a slot is handed the whole, such as all of a cache.
  done.other_bytes = std::min(done.other_bytes, work_of(kernel, sizes).other_bytes);
  done.shapes = shapes_of(kernel, sizes);
  return done;
}

/// All the other weights pass through the caches between two uses of one.
Seconds reading_time(const Work& work, const Roofline& roofline, int64_t all_weights) {
  return Seconds(static_cast<double>(work.weight_bytes) / roofline.bandwidth(all_weights) +
                 static_cast<double>(work.other_bytes) / roofline.bandwidth(work.other_bytes));
}

Seconds arithmetic_time(const Work& work, const Roofline& roofline) {
  return Seconds((work.flops + work.integer_operations / roofline.integer_speedup) /
                 roofline.flops_per_second);
}

/// `works` has an entry for each of the kernel's kinds of call.
KernelProfile profile_of(const TimedKernel& timed, const std::vector<Work>& works,
                         const Roofline& roofline, int64_t all_weights) {
  KernelProfile kernel{.name = timed.name, .time = Milliseconds(timed.ms)};
  for (size_t i = 0; i < works.size(); ++i) {
    const Work& work = works[i];
    const int64_t count = timed.calls[i].count;
    const Seconds reading = reading_time(work, roofline, all_weights);
    const Seconds arithmetic = arithmetic_time(work, roofline);
    kernel.calls += count;
    kernel.flops += static_cast<double>(count) * (work.flops + work.integer_operations);
    kernel.bytes += count * (work.weight_bytes + work.other_bytes);
    kernel.bound += count * std::max(reading, arithmetic);
    kernel.bound_by_memory = reading > arithmetic;
    if (work.shapes && std::ranges::count(kernel.shapes, *work.shapes) == 0)
      kernel.shapes.push_back(*work.shapes);
  }
  return kernel;
}

}  // namespace

std::pair<double, double> operations_and_bytes(const Kernel& kernel, const Bindings& sizes) {
  const Work work = work_of(kernel, sizes);
  return {work.flops + work.integer_operations, work.weight_bytes + work.other_bytes};
}

Seconds least_time(const Kernel& kernel, const SpaceOptions& options, const Roofline& roofline) {
  const Work work = work_of(kernel, options.sizes);
  return std::max(
      reading_time(work, roofline, options.cold_constants ? INT64_MAX : work.weight_bytes),
      arithmetic_time(work, roofline) /
          most_saving(kernel, options.accuracy, roofline.widens_bytes));
}

ModelProfile profile_of(const Module& module, const std::vector<TimedKernel>& kernels,
                        const Roofline& roofline) {
  int64_t all_weights = 0;
  std::vector<std::vector<Work>> works(kernels.size());
  for (size_t i = 0; i < kernels.size(); ++i) {
    for (const KernelCalls& calls : kernels[i].calls)
      all_weights += calls.count * works[i].emplace_back(work_of(calls)).weight_bytes;
  }
  std::map<std::string, std::vector<SourceNodes>> sources;
  for (const vm::KernelCode& code : module.loaded().executable.kernels)
    sources.try_emplace(code.name, code.source_nodes);
  ModelProfile profile{roofline};
  for (size_t i = 0; i < kernels.size(); ++i) {
    profile.kernels.push_back(profile_of(kernels[i], works[i], roofline, all_weights));
    profile.kernels.back().sources = sources[kernels[i].name];
  }
  std::stable_sort(profile.kernels.begin(), profile.kernels.end(),
                   [](const KernelProfile& a, const KernelProfile& b) { return a.time > b.time; });
  return profile;
}

}  // namespace hone
