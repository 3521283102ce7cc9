#include "compiler/graph/steps.h"

#include <string>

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
