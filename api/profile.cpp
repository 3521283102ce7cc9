#include "api/profile.h"

#include <algorithm>
#include <map>

#include "compiler/kernel/flops.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "compiler/passes/access.h"
#include "runtime/host_lock.h"

namespace hone {
namespace {

using Seconds = std::chrono::duration<double>;

/// What one call of a kernel has to do.
struct Work {
  double flops = 0;
  double integer_operations = 0;  ///< In sums of integer products.
  int64_t weight_bytes = 0;
  int64_t other_bytes = 0;
};

double iterations(const Stage& stage, const Bindings& sizes) {
  double count = 1;
  for (const Axis& axis : stage.axes)
    count *= static_cast<double>(evaluate_size(axis.extent, sizes));
  for (const Axis& axis : stage.inner_axes)
    count *= static_cast<double>(evaluate_size(axis.extent, sizes));
  return count;
}

/// The bytes of an input that the kernel makes too few loads to reach, as with an embedding table.
int64_t unread_bytes(const Kernel& kernel, const Input& input, const Bindings& sizes) {
  auto unread = static_cast<double>(evaluate_size(element_count(input.type.shape), sizes));
  for (const Stage& stage : kernel.stages) {
    for (const Expr& load : loads_of(stage)) {
      if (load->name == input.name) unread -= iterations(stage, sizes);
    }
  }
  return static_cast<int64_t>(std::max(unread, 0.0)) * byte_size(input.type.dtype);
}

Work work_of(const KernelEvent& event) {
  Work work{.weight_bytes = event.weight_bytes, .other_bytes = event.bytes - event.weight_bytes};
  if (event.source.empty()) return work;
  const Kernel kernel = parse_kernel(event.source);
  const std::vector<std::string> names = sizes_of(kernel);
  Bindings sizes;
  for (size_t i = 0; i < names.size(); ++i) sizes[names[i]] = event.sizes[i];
  work.flops = count_flops(kernel, sizes);
  for (const Stage& stage : kernel.stages) {
    if (stage.kind == Stage::Kind::reduce && stage.value->op == Op::mul &&
        is_integer(stage.value->dtype)) {
      work.integer_operations += 2 * iterations(stage, sizes);
    }
  }
  for (const Input& input : kernel.inputs) {
    int64_t& bytes = input.is_constant ? work.weight_bytes : work.other_bytes;
    bytes = std::max<int64_t>(bytes - unread_bytes(kernel, input, sizes), 0);
  }
  return work;
}

/// Everything but the times.
std::map<std::string_view, KernelProfile> count_work(Executor& executor,
                                                     const std::function<void()>& call,
                                                     const Roofline& roofline) {
  int64_t all_weights = 0;
  executor.set_profiler(
      [&](const KernelEvent& event) { all_weights += work_of(event).weight_bytes; });
  call();

  std::map<std::string_view, KernelProfile> kernels;
  executor.set_profiler([&](const KernelEvent& event) {
    const Work work = work_of(event);
    // All the other weights pass through the caches between two uses of one.
    const Seconds reading(static_cast<double>(work.weight_bytes) / roofline.bandwidth(all_weights) +
                          static_cast<double>(work.other_bytes) /
                              roofline.bandwidth(work.other_bytes));
    const Seconds arithmetic((work.flops + work.integer_operations / roofline.integer_speedup) /
                             roofline.flops_per_second);
    KernelProfile& kernel = kernels[event.name];
    kernel.name = event.name;
    ++kernel.calls;
    kernel.flops += work.flops + work.integer_operations;
    kernel.bytes += work.weight_bytes + work.other_bytes;
    kernel.bound += std::max(reading, arithmetic);
    kernel.bound_by_memory = reading > arithmetic;
  });
  call();
  return kernels;
}

}  // namespace

ModelProfile profile_call(Executor& executor, const std::function<void()>& call,
                          const Roofline& roofline, Milliseconds duration) {
  std::map<std::string_view, KernelProfile> kernels = count_work(executor, call, roofline);
  std::map<std::string_view, std::vector<Milliseconds>> times;
  executor.set_profiler([&](const KernelEvent& event) {
    // A host function may send a later run down a branch that the first did not take.
    if (kernels.contains(event.name)) times[event.name].back() += event.time;
  });
  const std::function<void()> one_run = [&] {
    for (const auto& [name, kernel] : kernels) times[name].emplace_back();
    call();
  };
  {
    const HostLock lock(HostLock::Purpose::timing);
    time_in_turns({&one_run, 1}, duration);
  }
  executor.set_profiler({});

  ModelProfile profile{roofline};
  for (const auto& [name, kernel] : kernels) {
    profile.kernels.emplace_back(kernel).time = median_of(times[name]);
  }
  std::stable_sort(profile.kernels.begin(), profile.kernels.end(),
                   [](const KernelProfile& a, const KernelProfile& b) { return a.time > b.time; });
  return profile;
}

}  // namespace hone
