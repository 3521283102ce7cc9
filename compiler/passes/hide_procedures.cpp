#include "compiler/passes/hide_procedures.h"

#include <set>

#include "compiler/graph/walk.h"

namespace hone {
namespace {

void change_nodes(Block& block, const std::function<void(Node&)>& change) {
  for (Node& node : block.nodes) {
    change(node);
    for (Block* inner : blocks_of(node)) change_nodes(*inner, change);
  }
}

}  // namespace

HiddenProcedures::HiddenProcedures(Program& program) {
  NameSupply names;
  for (const Function& function : program.functions) names.reserve(function.name);
  for (Function& function : program.functions) {
    change_nodes(function.body, [&](Node& node) {
      auto* call = std::get_if<KernelCall>(&node.operation);
      if (call == nullptr || !call->kernel.procedure) return;
      const std::string name = names.fresh(call->kernel.name);
      std::vector<Expr> sizes;
      for (const std::string& size : sizes_of(call->kernel)) sizes.push_back(variable(size));
      kernels_.emplace(name, std::move(call->kernel));
      node.operation = Call{name, sizes};
    });
  }
}

Program HiddenProcedures::revealed(Program program) const {
  for (Function& function : program.functions) {
    std::set<std::string> constants;
    change_nodes(function.body, [&](Node& node) {
      if (std::holds_alternative<Constant>(node.operation)) constants.insert(node.results[0].name);
      const auto* call = std::get_if<Call>(&node.operation);
      if (call == nullptr || !call->kernel_sizes) return;
      const Kernel& hidden = kernels_.at(call->function);
      Bindings sizes;
      for (const std::string& size : sizes_of(hidden))
        sizes.emplace(size, call->kernel_sizes->at(sizes.size()));
      Kernel kernel = bind_sizes(hidden, sizes);
      for (size_t i = 0; i < node.args.size(); ++i)
        kernel.inputs[i].is_constant = constants.contains(node.args[i]);
      node.operation = KernelCall{std::move(kernel)};
    });
  }
  return program;
}

}  // namespace hone
