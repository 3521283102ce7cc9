#include "compiler/passes/lift_scales.h"

#include <algorithm>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/passes/quantized.h"

namespace hone {
namespace {

/// Returns the literals that `kernel` now loads from a new last input, if it had any.
std::optional<Tensor> take_literals(Kernel& kernel) {
  const std::string name = tensor_name_supply(kernel).fresh("scales");
  std::vector<double> literals;
  const auto take = [&](const Expr& expr) {
    if (!is_float_arithmetic(expr)) return expr;
    std::vector<Expr> args = expr->args;
    for (Expr& arg : args) {
      if (arg->op != Op::constant) continue;
      literals.push_back(arg->real);
      arg = load(name, DType::f32, {std::ssize(literals) - 1});
    }
    return expr.with_args(std::move(args));
  };
  for (Stage& stage : kernel.stages) stage.value = rewrite(stage.value, take);
  if (literals.empty()) return std::nullopt;
  Tensor tensor(DType::f32, {std::ssize(literals)});
  std::ranges::copy(literals, tensor.elements<float>().begin());
  kernel.inputs.push_back({name, {DType::f32, {std::ssize(literals)}}, true});
  return tensor;
}

}  // namespace

Function lift_scales(const Function& function) {
  NameSupply names = value_name_supply(function);
  return with_blocks(function, [&](Block block) {
    for (Node& node : std::exchange(block.nodes, {})) {
      auto* call = std::get_if<KernelCall>(&node.operation);
      const bool is_quantized =
          call != nullptr && std::ranges::any_of(call->kernel.stages, is_integer_contraction);
      if (const auto scales = is_quantized ? take_literals(call->kernel) : std::nullopt) {
        node.args.push_back(names.fresh("scales"));
        block.nodes.push_back(
            {Constant{*scales}, {}, {{node.args.back(), call->kernel.inputs.back().type}}});
      }
      block.nodes.push_back(std::move(node));
    }
    return block;
  });
}

}  // namespace hone
