#pragma once

#include <list>
#include <memory>
#include <vector>

#include "runtime/devices/cuda/context.h"

namespace hone::gpu::cuda {

/// A graph for each recent sequence of kernels. A list with the same kernels, and other addresses
/// or sizes, updates the nodes that differ. That leaves launches which are in flight as they were.
///
/// The context must be current. A graph is valid until the next call.
class GraphCache {
 public:
  explicit GraphCache(Handle context) : context_(context) {}

  /// An executable graph of the launches.
  Handle graph_of(const std::vector<Launch>& launches);

  /// The same, or null if the list is too short or too rare to pay for a graph.
  Handle graph_if_it_pays(const std::vector<Launch>& launches);

 private:
  struct Entry {
    std::vector<Launch> launches;  ///< As the graph has them. They keep the code loaded.
    int uses = 0;
    std::shared_ptr<void> graph;  ///< It owns the nodes, by which an update names its subject.
    std::vector<Handle> nodes;
    std::shared_ptr<void> executable;
  };

  Entry& entry_for(const std::vector<Launch>& launches);
  Handle prepare(Entry& entry, const std::vector<Launch>& launches) const;
  void instantiate(Entry& entry, const std::vector<Launch>& launches) const;

  Handle context_;
  std::list<Entry> entries_;  ///< The most recently used first.
};

}  // namespace hone::gpu::cuda
