#include "compiler/graph/steps.h"

#include <string>
#include <utility>

#include "compiler/kernel/steps.h"

namespace hone {
namespace {

/// Walks a function backward.
class StepFinder {
 public:
  explicit StepFinder(std::set<const KernelCall*>& calls) : calls_(calls) {}

  void visit(const Block& block) {
    for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node)
      std::visit([&](const auto& operation) { visit(operation, *node); }, node->operation);
  }

 private:
  void visit(const KernelCall& call, const Node& node) {
    std::set<std::string> outputs;
    for (size_t i = 0; i < node.results.size(); ++i) {
      if (values_.contains(node.results[i].name)) outputs.insert(call.kernel.outputs[i]);
    }
    if (!outputs.empty()) calls_.insert(&call);
    const std::set<std::string> tensors = tensors_before_steps(call.kernel, std::move(outputs));
    for (size_t i = 0; i < node.args.size(); ++i) {
      if (tensors.contains(call.kernel.inputs[i].name)) values_.insert(node.args[i]);
    }
  }

  void visit(const If& choice, const Node& node) {
    for (const Block* branch : {&choice.then_branch, &choice.else_branch}) {
      for (size_t i = 0; i < node.results.size(); ++i) {
        if (values_.contains(node.results[i].name)) values_.insert(branch->results[i]);
      }
      visit(*branch);
    }
  }

  /// A carried value may reach a step only in a later turn.
  void visit(const Repeat& loop, const Node& node) {
    for (size_t known = SIZE_MAX; std::exchange(known, values_.size()) != values_.size();) {
      for (size_t i = 0; i < node.results.size(); ++i) {
        if (!values_.contains(node.results[i].name)) continue;
        values_.insert(i < loop.carried ? loop.parameters[i].name : loop.body.results[i]);
      }
      for (size_t i = 0; i < node.args.size(); ++i) {
        if (!values_.contains(loop.parameters[i].name)) continue;
        values_.insert(node.args[i]);
        if (i < loop.carried) values_.insert(loop.body.results[i]);
      }
      visit(loop.body);
    }
  }

  void visit(const Reshape&, const Node& node) {
    if (values_.contains(node.results[0].name)) add_arguments(node);
  }

  void visit(const Sort&, const Node& node) { add_arguments(node); }
  void visit(const NonMaxSuppression&, const Node& node) { add_arguments(node); }
  void visit(const auto& /*other*/, const Node& /*node*/) {}

  void add_arguments(const Node& node) { values_.insert(node.args.begin(), node.args.end()); }

  std::set<const KernelCall*>& calls_;
  std::set<std::string> values_;  ///< Those that come before a step.
};

}  // namespace

std::set<const KernelCall*> calls_before_steps(const Program& program) {
  std::set<const KernelCall*> calls;
  for (const Function& function : program.functions) StepFinder(calls).visit(function.body);
  return calls;
}

}  // namespace hone
