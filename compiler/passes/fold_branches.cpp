#include "compiler/passes/fold_branches.h"

#include <map>
#include <utility>

#include "compiler/graph/rename.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/sizes.h"
#include "compiler/passes/fold_constants.h"

namespace hone {
namespace {

/// Visits each node once, in order, so that what one branch gives can settle the next.
class BranchFolder {
 public:
  explicit BranchFolder(const Function& function) : fold_constants_(constant_folder(function)) {
    for (const std::string& size : sizes_of(function)) size_names_.reserve(size);
    note(function.parameters);
  }

  Block fold(Block block, std::span<const Value> parameters = {}) {
    const size_t outer_sizes = scope_.size();
    note(parameters);
    Block result{{}, std::move(block.results)};
    for (Node& node : block.nodes) add(std::move(node), result.nodes);
    for (std::string& name : result.results) rename(name, known_.values);
    for (; scope_.size() > outer_sizes; scope_.pop_back()) known_.sizes.erase(scope_.back());
    return result;
  }

 private:
  void add(Node given, std::vector<Node>& nodes) {
    Block block;
    block.nodes.push_back(std::move(given));
    if (has_folded_) block = substitute({.body = std::move(block)}, known_).body;
    if (has_folded_ || std::holds_alternative<Constant>(block.nodes[0].operation))
      block = fold_constants_(std::move(block));
    for (Node& node : block.nodes) {
      if (const auto* constant = std::get_if<Constant>(&node.operation)) {
        constants_.emplace(node.results[0].name, constant->tensor);
      } else if (const auto* bind = std::get_if<BindSize>(&node.operation)) {
        define(bind->size, variable(bind->size));
      } else if (std::holds_alternative<If>(node.operation) && take_branch(node, nodes)) {
        continue;
      }
      for (Block* inner : blocks_of(node)) *inner = fold(std::move(*inner), parameters_of(node));
      note(node.results);
      nodes.push_back(std::move(node));
    }
  }

  void define(const std::string& size, const Expr& value) {
    if (known_.sizes.emplace(size, value).second) scope_.push_back(size);
  }

  void note(std::span<const Value> values) {
    for (const Value& value : values) {
      types_.insert_or_assign(value.name, value.type);
      for (const Expr& extent : value.type.shape) {
        if (extent->op == Op::variable) define(extent->name, extent);
      }
    }
  }

  bool take_branch(const Node& node, std::vector<Node>& nodes) {
    const auto condition = constants_.find(node.args[0]);
    if (condition == constants_.end()) return false;
    const If& choice = std::get<If>(node.operation);
    Function taken = with_fresh_sizes(
        {.body = condition->second.get_integer(0) != 0 ? choice.then_branch : choice.else_branch});
    for (const auto& [name, value] : values_of(taken)) types_.insert_or_assign(name, value.type);

    const std::vector<std::string>& given = taken.body.results;
    Bindings sizes;
    for (size_t i = 0; i < given.size(); ++i)
      bind_lone_sizes(node.results[i].type.shape, types_.at(given[i]).shape, sizes);
    std::erase_if(sizes, [&](const auto& size) { return known_.sizes.contains(size.first); });
    for (size_t i = 0; i < given.size(); ++i) {
      if (bind_sizes(node.results[i].type, sizes) != types_.at(given[i])) return false;
    }

    has_folded_ = true;
    for (Node& inner : taken.body.nodes) add(std::move(inner), nodes);
    for (const auto& [size, value] : sizes) define(size, substitute(value, known_.sizes));
    for (size_t i = 0; i < given.size(); ++i) {
      std::string name = given[i];
      rename(name, known_.values);
      known_.values.emplace(node.results[i].name, name);
    }
    return true;
  }

  /// What follows a branch may bind sizes of the same names as the branch's own.
  Function with_fresh_sizes(const Function& branch) {
    Substitution fresh;
    for (const std::string& size : sizes_of(branch)) {
      if (!known_.sizes.contains(size))
        fresh.sizes.emplace(size, variable(size_names_.fresh(size)));
    }
    return substitute(branch, fresh);
  }

  std::function<Block(Block)> fold_constants_;
  NameSupply size_names_;
  std::map<std::string, Tensor> constants_;
  std::map<std::string, TensorType> types_;
  Substitution known_;  ///< What the folded nodes gave, and what each size in scope stands for.
  std::vector<std::string> scope_;  ///< Those sizes, in the order in which they were bound.
  bool has_folded_ = false;
};

}  // namespace

Function fold_branches(const Function& function) {
  Function result = function;
  result.body = BranchFolder(function).fold(std::move(result.body));
  return result;
}

}  // namespace hone
