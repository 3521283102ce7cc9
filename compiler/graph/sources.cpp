#include "compiler/graph/sources.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/graph/walk.h"

namespace hone {
namespace {

/// Each reader of a long chain of views takes in all of it, so without a limit the lists would
/// grow with the square of the model.
constexpr size_t most_sources = 256;

template <typename Kind>
bool is(const Node& node) {
  return std::holds_alternative<Kind>(node.operation);
}

/// Lists nodes in the order of `for_each_node`.
void list_nodes(Block& block, std::vector<Node*>& nodes) {
  for (Node& node : block.nodes) {
    nodes.push_back(&node);
    for (Block* inner : blocks_of(node)) list_nodes(*inner, nodes);
  }
}

/// A function's nodes by number, and the tensor behind each value that is needed. Passes leave dead
/// code for a later one to remove, and here it counts as gone.
class LiveGraph {
 public:
  /// A value, and the one that it is a reshape of, however indirectly.
  struct Entry {
    std::optional<size_t> maker;  ///< A parameter has none.
    const Entry* root = nullptr;
    bool is_live = false;
  };

  explicit LiveGraph(const Function& function) {
    for (const Value& parameter : function.parameters) define(parameter, std::nullopt);
    std::vector<std::string_view> needed(function.body.results.begin(),
                                         function.body.results.end());
    for_each_node(function.body, [&](const Node& node) {
      for (const Value& result : node.results) define(result, nodes_.size());
      nodes_.push_back(&node);
      if (is<Reshape>(node)) values_[node.results[0].name].root = values_.at(node.args[0]).root;
      if (!is_pure(node)) needed.insert(needed.end(), node.args.begin(), node.args.end());
      for (const Value& parameter : parameters_of(node)) define(parameter, std::nullopt);
      for (const Block* block : blocks_of(node))
        needed.insert(needed.end(), block->results.begin(), block->results.end());
    });
    while (!needed.empty()) {
      Entry& entry = values_.at(needed.back());
      needed.pop_back();
      if (std::exchange(entry.is_live, true) || !entry.maker) continue;
      const std::vector<std::string>& args = nodes_[*entry.maker]->args;
      needed.insert(needed.end(), args.begin(), args.end());
    }
  }

  size_t size() const { return nodes_.size(); }
  const Node& operator[](size_t node) const { return *nodes_[node]; }

  /// Null for a value that is dead or unknown.
  const Entry* find(std::string_view value) const {
    const auto found = values_.find(value);
    return found != values_.end() && found->second.is_live ? &found->second : nullptr;
  }

  /// The node that computes the value's elements, if it is of this kind.
  template <typename Kind>
  std::optional<size_t> producer(std::string_view value) const {
    const Entry* entry = find(value);
    if (entry == nullptr || !entry->root->maker) return std::nullopt;
    return is<Kind>(*nodes_[*entry->root->maker]) ? entry->root->maker : std::nullopt;
  }

  bool reads(size_t node, const Entry* root) const {
    return std::ranges::any_of(nodes_[node]->args,
                               [&](const std::string& arg) { return find(arg)->root == root; });
  }

 private:
  void define(const Value& value, std::optional<size_t> maker) {
    Entry& entry = values_[value.name];
    entry = {maker, &entry};
  }

  std::vector<const Node*> nodes_;
  std::unordered_map<std::string_view, Entry> values_;
};

/// Finds which nodes of `before` each kernel call of `after` does the work of.
class Tracer {
 public:
  Tracer(const Function& before, const Function& after)
      : before_(before), after_(after), shares_(after_.size()), inputs_(before_.size()) {
    std::vector<std::pair<size_t, size_t>> heirs;
    for (size_t old = 0; old < before_.size(); ++old) {
      inputs_[old] = first_kept_input(old);
      for (const Value& result : before_[old].results) {
        const std::optional<size_t> heir = after_.producer<KernelCall>(result.name);
        if (!heir) continue;
        heirs.emplace_back(old, *heir);
        shares_[*heir].insert(old);
      }
    }
    for (const std::set<size_t>& share : shares_) is_new_.push_back(share.empty());
    for (const auto& [old, heir] : heirs) hand_on_dropped(old, heir);
  }

  /// In their old order, and each once.
  SourceNodes sources_of(size_t node) const {
    SourceNodes sources;
    for (const size_t old : shares_[node]) {
      if (!is<KernelCall>(before_[old])) continue;
      for (const SourceNode& source : before_[old].sources) {
        if (sources.size() < most_sources && std::ranges::count(sources, source) == 0)
          sources.push_back(source);
      }
    }
    return sources;
  }

 private:
  /// The old node that made `value`, if the pass dropped that value.
  std::optional<size_t> dropped_maker(const std::string& value) const {
    const LiveGraph::Entry* old = before_.find(value);
    return old != nullptr && after_.find(value) == nullptr ? old->maker : std::nullopt;
  }

  /// A tensor of `after`, and no constant, that the old node read directly or through dropped ones.
  const LiveGraph::Entry* first_kept_input(size_t old) const {
    for (const std::string& arg : before_[old].args) {
      if (const LiveGraph::Entry* kept = after_.find(arg)) {
        if (!after_.producer<Constant>(arg)) return kept->root;
      } else if (const auto maker = dropped_maker(arg); maker && inputs_[*maker] != nullptr) {
        return inputs_[*maker];
      }
    }
    return nullptr;
  }

  /// Shares out the dropped nodes that led to `old`.
  void hand_on_dropped(size_t old, size_t heir) {
    std::vector<size_t> found{old};
    for (size_t next = 0; next < found.size() && found.size() < most_sources; ++next) {
      for (const std::string& arg : before_[found[next]].args) {
        const std::optional<size_t> dropped = dropped_maker(arg);
        if (!dropped || std::ranges::count(found, *dropped) > 0) continue;
        found.push_back(*dropped);
        if (const auto taker = taker_of(*dropped, heir)) shares_[*taker].insert(*dropped);
      }
    }
  }

  /// A dropped node's work went to whichever now reads its input: a new producer of `heir`, as when
  /// products are merged, or `heir` itself. If neither does, it was a duplicate of another node.
  std::optional<size_t> taker_of(size_t dropped, size_t heir) const {
    const LiveGraph::Entry* input = inputs_[dropped];
    if (input == nullptr) return heir;
    for (const std::string& arg : after_[heir].args) {
      const std::optional<size_t> producer = after_.producer<KernelCall>(arg);
      if (producer && is_new_[*producer] && after_.reads(*producer, input)) return producer;
    }
    return after_.reads(heir, input) ? std::optional(heir) : std::nullopt;
  }

  LiveGraph before_;
  LiveGraph after_;
  std::vector<std::set<size_t>> shares_;         ///< For each node of `after`, its old nodes.
  std::vector<const LiveGraph::Entry*> inputs_;  ///< `first_kept_input` of each old node.
  std::vector<bool> is_new_;                     ///< None of its results was in `before`.
};

}  // namespace

void inherit_sources(Function& after, const Function& before) {
  std::vector<Node*> nodes;
  list_nodes(after.body, nodes);
  const Tracer tracer(before, after);
  for (size_t i = 0; i < nodes.size(); ++i) {
    // A new node that the pass made by copying an old one keeps what it has.
    if (SourceNodes sources = tracer.sources_of(i); !sources.empty())
      nodes[i]->sources = std::move(sources);
  }
}

void borrow_sources(Function& function) {
  std::vector<Node*> nodes;
  list_nodes(function.body, nodes);
  std::unordered_map<std::string_view, const SourceNodes*> of_first_reader;
  for (Node* node : std::views::reverse(nodes)) {
    const SourceNodes* sources = &node->sources;
    if (sources->empty() || is<Reshape>(*node)) {
      for (const Value& result : node->results) {
        if (const auto read = of_first_reader.find(result.name); read != of_first_reader.end())
          sources = read->second;
      }
    }
    if (is<KernelCall>(*node) && node->sources.empty()) node->sources = *sources;
    for (const std::string& arg : node->args) of_first_reader[arg] = sources;
  }
}

SourceNodes sources_of(const Function& function, const std::string& value) {
  SourceNodes sources;
  for_each_node(function.body, [&](const Node& node) {
    if (std::ranges::count(node.results, value, &Value::name) > 0) sources = node.sources;
  });
  return sources;
}

}  // namespace hone
