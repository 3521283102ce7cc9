#include "compiler/passes/fold_branches.h"

#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "compiler/graph/rename.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/sizes.h"
#include "compiler/passes/fold_constants.h"

namespace hone {
namespace {

using Sizes = std::set<std::string>;

void note_sizes(const std::vector<Value>& values, Sizes& bound) {
  for (const Value& value : values) {
    for (const Expr& extent : value.type.shape) bound.merge(variables_of(extent));
  }
}

/// Folds the first `If` that it can.
class BranchFolder {
 public:
  explicit BranchFolder(const Function& function) : function_(function) {
    for (const std::string& size : sizes_of(function)) size_names_.reserve(size);
  }

  /// `bound` has the sizes in scope. Says whether the block changed.
  bool fold(Block& block, Sizes bound) {
    for (size_t i = 0; i < block.nodes.size(); ++i) {
      Node& node = block.nodes[i];
      if (const auto* constant = std::get_if<Constant>(&node.operation)) {
        constants_.emplace(node.results[0].name, constant->tensor);
      } else if (const auto* bind = std::get_if<BindSize>(&node.operation)) {
        bound.insert(bind->size);
      } else if (auto* choice = std::get_if<If>(&node.operation)) {
        if (take_branch(block, i, bound) || fold(choice->then_branch, bound) ||
            fold(choice->else_branch, bound)) {
          return true;
        }
      }
      note_sizes(node.results, bound);
    }
    return false;
  }

 private:
  bool take_branch(Block& block, size_t place, const Sizes& bound) {
    const Node& node = block.nodes[place];
    const auto condition = constants_.find(node.args[0]);
    if (condition == constants_.end()) return false;
    const If& choice = std::get<If>(node.operation);
    Function taken = with_fresh_sizes(
        {.body = condition->second.get_integer(0) != 0 ? choice.then_branch : choice.else_branch},
        bound);
    std::map<std::string, Value> values = values_of(taken);
    values.merge(values_of(function_));

    Substitution results;
    for (const std::string& size : bound) results.sizes.emplace(size, variable(size));
    for (size_t i = 0; i < node.results.size(); ++i) {
      const Value& given = values.at(taken.body.results[i]);
      results.values.emplace(node.results[i].name, given.name);
      bind_lone_sizes(node.results[i].type.shape, given.type.shape, results.sizes);
    }
    for (const Value& result : node.results) {
      if (bind_sizes(result.type, results.sizes) != values.at(results.values.at(result.name)).type)
        return false;
    }

    const auto at = block.nodes.begin() + static_cast<ptrdiff_t>(place);
    Block rest = substitute({.body = {{at + 1, block.nodes.end()}, block.results}}, results).body;
    block.nodes.erase(at, block.nodes.end());
    std::ranges::move(taken.body.nodes, std::back_inserter(block.nodes));
    std::ranges::move(rest.nodes, std::back_inserter(block.nodes));
    block.results = std::move(rest.results);
    return true;
  }

  /// What follows a branch may bind sizes of the same names as the branch's own.
  Function with_fresh_sizes(const Function& branch, const Sizes& bound) {
    Substitution fresh;
    for (const std::string& size : sizes_of(branch)) {
      if (!bound.contains(size)) fresh.sizes.emplace(size, variable(size_names_.fresh(size)));
    }
    return substitute(branch, fresh);
  }

  const Function& function_;
  NameSupply size_names_;
  std::map<std::string, Tensor> constants_;
};

}  // namespace

Function fold_branches(const Function& function) {
  Sizes bound;
  note_sizes(function.parameters, bound);
  Function result = function;
  while (BranchFolder(result).fold(result.body, bound)) result = fold_constants(result);
  return result;
}

}  // namespace hone
