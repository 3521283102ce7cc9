#include "runtime/devices/cuda/graphs.h"

#include <algorithm>

#include "runtime/devices/cuda/launch.h"

namespace hone::gpu::cuda {
namespace {

constexpr size_t most_entries = 32;

// These two are estimates, which no GPU has calibrated. To update and launch a graph takes about
// as many calls as to launch two kernels, and to instantiate one costs several runs of its list.
constexpr size_t fewest_launches = 3;
constexpr int uses_without_a_graph = 2;

}  // namespace

Handle GraphCache::graph_of(const std::vector<Launch>& launches) {
  return prepare(entry_for(launches), launches);
}

Handle GraphCache::graph_if_it_pays(const std::vector<Launch>& launches) {
  if (launches.size() < fewest_launches) return nullptr;
  Entry& entry = entry_for(launches);
  if (!entry.executable && ++entry.uses <= uses_without_a_graph) return nullptr;
  return prepare(entry, launches);
}

GraphCache::Entry& GraphCache::entry_for(const std::vector<Launch>& launches) {
  const auto known = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return std::ranges::equal(entry.launches, launches, {}, &Launch::function, &Launch::function);
  });
  if (known != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, known);
  } else {
    entries_.push_front({launches});
    if (entries_.size() > most_entries) entries_.pop_back();
  }
  return entries_.front();
}

Handle GraphCache::prepare(Entry& entry, const std::vector<Launch>& launches) const {
  if (!entry.executable) instantiate(entry, launches);
  for (size_t i = 0; i < launches.size(); ++i) {
    if (entry.launches[i] == launches[i]) continue;
    const PackedLaunch packed(launches[i]);
    driver().cuGraphExecKernelNodeSetParams(entry.executable.get(), entry.nodes[i], &packed.node());
    entry.launches[i] = launches[i];
  }
  return entry.executable.get();
}

void GraphCache::instantiate(Entry& entry, const std::vector<Launch>& launches) const {
  Handle graph = nullptr;
  driver().cuGraphCreate(&graph, 0);
  entry.graph = own(context_, graph, driver().cuGraphDestroy.unchecked);
  entry.launches = launches;
  entry.nodes.assign(launches.size(), nullptr);
  for (size_t i = 0; i < launches.size(); ++i) {
    const PackedLaunch packed(launches[i]);
    const Handle* previous = i > 0 ? &entry.nodes[i - 1] : nullptr;
    driver().cuGraphAddKernelNode(&entry.nodes[i], graph, previous, i > 0 ? 1 : 0, &packed.node());
  }
  Handle executable = nullptr;
  driver().cuGraphInstantiateWithFlags(&executable, graph, 0);
  entry.executable = own(context_, executable, driver().cuGraphExecDestroy.unchecked);
}

}  // namespace hone::gpu::cuda
