#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace hone {

/// A block whose kernel calls can be fused. It keeps track of who makes and who uses each value.
class Dataflow {
 public:
  /// A kernel call with one result, read as `input` by another kernel call.
  struct Edge {
    size_t producer;
    size_t consumer;
    std::string input;
    bool is_only_use;  ///< Nothing but the consumer reads that result.
  };

  enum class Naming : uint8_t { joined, consumer };

  /// No kernel call may have the same argument twice.
  explicit Dataflow(Block block);

  size_t size() const { return nodes_.size(); }

  /// The edges into a node, in the order of its inputs.
  std::vector<Edge> edges_into(size_t consumer) const;

  const Kernel& producer(const Edge& edge) const { return kernel_at(edge.producer); }
  const Kernel& consumer(const Edge& edge) const { return kernel_at(edge.consumer); }

  /// Puts the producer's stages into the consumer's kernel, and drops the producer if nothing else
  /// reads it. Returns false, and changes nothing, if the kernel would be too large.
  bool fuse(const Edge& edge, Naming naming = Naming::joined);

  Block finish() &&;

 private:
  const Kernel& kernel_at(size_t node) const;
  void replace(size_t index, std::optional<Node> node);

  std::vector<std::optional<Node>> nodes_;
  std::vector<std::string> results_;
  std::map<std::string, size_t> producers_;
  std::map<std::string, std::set<size_t>> users_;  ///< The block's results count as one more node.
};

/// Which values of a block are one tensor under several shapes.
class Aliases {
 public:
  explicit Aliases(const Block& block);

  /// What `value` is a reshape of, however indirectly, or else `value` itself.
  std::string root(const std::string& value) const;

  /// Whether anything but the block's own kernel calls reads the tensor, which must then keep its
  /// type and its layout.
  bool is_pinned(const std::string& value) const { return pinned_.contains(root(value)); }

 private:
  std::map<std::string, std::string> roots_;
  std::set<std::string> pinned_;
};

}  // namespace hone
