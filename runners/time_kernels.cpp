#include "runners/time_kernels.h"

#include <algorithm>
#include <map>

namespace hone {
namespace {

void count_call(std::vector<KernelCalls>& all, const KernelEvent& event) {
  const auto found = std::ranges::find_if(all, [&](const KernelCalls& calls) {
    return calls.source == event.source && std::ranges::equal(calls.sizes, event.sizes) &&
           calls.bytes == event.bytes && calls.weight_bytes == event.weight_bytes;
  });
  if (found != all.end()) {
    ++found->count;
  } else {
    all.push_back({.source = std::string(event.source),
                   .sizes = {event.sizes.begin(), event.sizes.end()},
                   .bytes = event.bytes,
                   .weight_bytes = event.weight_bytes,
                   .count = 1});
  }
}

}  // namespace

std::vector<TimedKernel> time_kernels(Executor& executor, const std::function<void()>& call,
                                      Milliseconds duration) {
  std::map<std::string_view, std::vector<KernelCalls>> calls;
  executor.set_profiler([&](const KernelEvent& event) { count_call(calls[event.name], event); });
  call();

  std::map<std::string_view, std::vector<Milliseconds>> times;
  executor.set_profiler([&](const KernelEvent& event) {
    // A host function may send a later run down a branch that the first did not take.
    if (calls.contains(event.name)) times[event.name].back() += event.time;
  });
  const std::function<void()> one_run = [&] {
    for (const auto& [name, unused] : calls) times[name].emplace_back();
    call();
  };
  if (duration.count() > 0) {
    time_in_turns({&one_run, 1}, duration);
  } else {
    one_run();
  }
  executor.set_profiler({});

  std::vector<TimedKernel> kernels;
  kernels.reserve(calls.size());
  for (auto& [name, each] : calls) {
    kernels.push_back({.name = std::string(name),
                       .ms = median_of(times[name]).count(),
                       .calls = std::move(each)});
  }
  return kernels;
}

}  // namespace hone
