#include "compiler/passes/dead_code.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/passes/access.h"

namespace hone {
namespace {

using Names = std::set<std::string>;

void remove_unused_outputs(Node& node, Kernel& kernel, const Names& live) {
  for (auto i = std::ssize(kernel.outputs); i-- > 0;) {
    if (live.contains(node.results[i].name)) continue;
    kernel.outputs.erase(kernel.outputs.begin() + i);
    node.results.erase(node.results.begin() + i);
  }
  kernel = remove_unused_stages(kernel);
}

const std::vector<Expr>* hidden_kernel_sizes(const Node& node) {
  const auto* call = std::get_if<Call>(&node.operation);
  return call != nullptr && call->kernel_sizes ? &*call->kernel_sizes : nullptr;
}

bool makes_calls(const Block& block) {
  bool found = false;
  for_each_node(block, [&](const Node& node) {
    found |= std::holds_alternative<Call>(node.operation) ||
             std::holds_alternative<CallClosure>(node.operation) ||
             std::holds_alternative<HostCall>(node.operation);
  });
  return found;
}

class Sweeper {
 public:
  explicit Sweeper(const Function& function) {
    for (const Value& value : function.parameters) note_binder(value);
    for_each_node(function.body, [&](const Node& node) {
      if (const auto* bind = std::get_if<BindSize>(&node.operation)) binders_[bind->size];
      for (const Value& value : parameters_of(node)) note_binder(value);
      for (const Value& value : node.results) note_binder(value);
    });
  }

  void sweep(Block& block) {
    live_.insert(block.results.begin(), block.results.end());
    std::vector<Node> kept;
    for (size_t i = block.nodes.size(); i-- > 0;) {
      Node& node = block.nodes[i];
      const auto* loop = std::get_if<Repeat>(&node.operation);
      const bool may_go = is_pure(node) || hidden_kernel_sizes(node) != nullptr ||
                          (loop != nullptr && !makes_calls(loop->body));
      if (may_go && std::ranges::none_of(node.results, [&](auto& each) { return is_live(each); }))
        continue;
      if (loop != nullptr && !is_in_loop_) {
        keep_outermost_loop(node);
      } else {
        keep(node);
      }
      kept.push_back(std::move(node));
    }
    std::ranges::reverse(kept);
    block.nodes = std::move(kept);
  }

 private:
  void note_binder(const Value& value) {
    for (const Expr& extent : value.type.shape) {
      if (extent->op == Op::variable) binders_.try_emplace(extent->name, value.name);
    }
  }

  bool is_live(const Value& value) const { return live_.contains(value.name); }

  void use(const Expr& formula) {
    for (const std::string& size : variables_of(formula)) live_.insert(binders_[size]);
  }

  void use(const TensorType& type) {
    for (const Expr& extent : type.shape) use(extent);
  }

  void keep(Node& node) {
    if (auto* call = std::get_if<KernelCall>(&node.operation)) {
      remove_unused_outputs(node, call->kernel, live_);
      remove_unused_inputs(node, call->kernel);
      for (const std::string& size : sizes_of(call->kernel)) use(variable(size));
    }
    if (const std::vector<Expr>* sizes = hidden_kernel_sizes(node)) {
      for (const Expr& size : *sizes) use(size);
    }
    if (const auto* check = std::get_if<Require>(&node.operation)) use(check->condition);
    if (auto* loop = std::get_if<Repeat>(&node.operation)) {
      trim(node, *loop);
      use(loop->turns);
    }
    for (const Value& value : parameters_of(node)) use(value.type);
    for (const Value& value : node.results) use(value.type);
    for (Block* inner : blocks_of(node)) sweep(*inner);
    live_.insert(node.args.begin(), node.args.end());
  }

  /// What one turn reads, the turn before must give. So copies are swept until no more is live.
  void keep_outermost_loop(Node& node) {
    is_in_loop_ = true;
    for (size_t before = 0; std::exchange(before, live_.size()) != live_.size();) {
      Node trial = node;
      keep(trial);
    }
    keep(node);
    is_in_loop_ = false;
  }

  /// Drops the rows and the carried values that are not live.
  void trim(Node& node, Repeat& loop) const {
    for (auto i = std::ssize(node.results); i-- > 0;) {
      const bool is_carried = std::cmp_less(i, loop.carried);
      if (is_live(node.results[i]) || (is_carried && is_live(loop.parameters[i])) ||
          (i == 0 && loop.is_conditional))
        continue;
      node.results.erase(node.results.begin() + i);
      loop.body.results.erase(loop.body.results.begin() + i);
      if (!is_carried) continue;
      loop.parameters.erase(loop.parameters.begin() + i);
      node.args.erase(node.args.begin() + i);
      --loop.carried;
    }
  }

  /// The value in whose shape each size first stands. To use the size is to use that value.
  std::map<std::string, std::string> binders_;
  Names live_;
  bool is_in_loop_ = false;
};

}  // namespace

void remove_unused_inputs(Node& node, Kernel& kernel) {
  std::set<std::string> used;
  for (const Stage& stage : kernel.stages) {
    for (const Expr& loaded : loads_of(stage)) used.insert(loaded->name);
  }
  for (auto i = std::ssize(kernel.inputs); i-- > 0;) {
    if (used.contains(kernel.inputs[i].name)) continue;
    kernel.inputs.erase(kernel.inputs.begin() + i);
    node.args.erase(node.args.begin() + i);
  }
}

Function remove_dead_code(const Function& function) {
  Function result = function;
  Sweeper(function).sweep(result.body);
  return result;
}

}  // namespace hone
