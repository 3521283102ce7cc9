#include "api/profile.h"

#include <algorithm>
#include <map>

#include "compiler/kernel/flops.h"
#include "compiler/kernel/text.h"
#include "runtime/host_lock.h"

namespace hone {
namespace {

using Seconds = std::chrono::duration<double>;

double flops_of(const KernelEvent& event) {
  if (event.source.empty()) return 0;
  const Kernel kernel = parse_kernel(event.source);
  Bindings sizes;
  for (const std::string& name : sizes_of(kernel)) {
    const int64_t size = event.sizes[sizes.size()];
    sizes[name] = size;
  }
  return count_flops(kernel, sizes);
}

/// Everything but the times.
std::map<std::string_view, KernelProfile> count_work(Executor& executor,
                                                     const std::function<void()>& call,
                                                     const Roofline& roofline) {
  int64_t all_weights = 0;
  executor.set_profiler([&](const KernelEvent& event) { all_weights += event.weight_bytes; });
  call();

  std::map<std::string_view, KernelProfile> kernels;
  executor.set_profiler([&](const KernelEvent& event) {
    const double flops = flops_of(event);
    // All the other weights pass through the caches between two uses of one.
    const auto weights = static_cast<double>(event.weight_bytes);
    const Seconds reading(weights / roofline.bandwidth(all_weights) +
                          (static_cast<double>(event.bytes) - weights) /
                              roofline.bandwidth(event.bytes - event.weight_bytes));
    const Seconds arithmetic(flops / roofline.flops_per_second);
    KernelProfile& kernel = kernels[event.name];
    kernel.name = event.name;
    ++kernel.calls;
    kernel.flops += flops;
    kernel.bytes += event.bytes;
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
