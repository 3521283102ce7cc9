#include "compiler/passes/fold_constants.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/flops.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/sizes.h"
#include "compiler/passes/access.h"
#include "compiler/passes/quantized.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// The interpreter takes a few milliseconds for this many points.
constexpr double max_folded_points = 1 << 16;

/// Generated code prepares only what reads a constant, so weights from a formula are evaluated
/// here.
constexpr double max_generated_points = 1 << 23;

/// Folding a broadcast or a fill would turn a free view into weights.
constexpr double max_added_elements = 1024;

bool is_worth_folding(const Kernel& kernel) {
  double points = 0;
  double added = 0;
  for (const Stage& stage : kernel.stages) {
    points += count_points(stage.axes) * std::max(count_points(stage.inner_axes), 1.0);
    if (kernel.is_output(stage.name)) added += count_points(stage.axes);
  }
  for (const Input& input : kernel.inputs) {
    added -= static_cast<double>(element_count(input.type.shape)->integer);
  }
  const auto computes_floats = [](const Stage& stage) {
    return is_float(stage.value->dtype) && !is_view(stage);
  };
  if (kernel.inputs.empty() && std::ranges::any_of(kernel.stages, computes_floats))
    return points <= max_generated_points;
  return points <= max_folded_points && added <= max_added_elements;
}

/// A constant result is copied out at each call. A large pattern is sooner written afresh.
bool is_cheaper_than_a_copy(const Node& node, const Block& block) {
  const auto* call = std::get_if<KernelCall>(&node.operation);
  if (call == nullptr || !node.args.empty() || call->kernel.stages.size() != 1) return false;
  constexpr int few_operations = 4;
  const Stage& stage = call->kernel.stages[0];
  return stage.kind == Stage::Kind::map && stage.value->operations <= few_operations &&
         std::ranges::count(block.results, node.results[0].name) > 0 &&
         static_shape(stage.type().shape) && count_points(stage.axes) > max_folded_points;
}

/// Cheaper equivalents of operations whose second operand has turned out to be a literal.
Expr reduce_strength(const Expr& expr) {
  if (!is_binary(expr->op) || !is_float(expr->dtype) || expr[1]->op != Op::constant) return expr;
  const Expr& x = expr[0];
  const double literal = expr[1]->real;
  if (expr->op == Op::pow && literal == 2) return x * x;
  if (expr->op == Op::pow && literal == 3) return x * x * x;
  int exponent = 0;
  const bool has_exact_reciprocal =
      std::frexp(literal, &exponent) == 0.5 && round_to(expr->dtype, 1 / literal) * literal == 1;
  if (expr->op == Op::div && has_exact_reciprocal)
    return x * float_constant(expr->dtype, 1 / literal);
  return expr;
}

/// Whether one literal can stand for the tensor. The zero points of channels are often all equal.
bool is_uniform(const Tensor& tensor) {
  if (tensor.element_count() <= 1 || !is_8_bit(tensor.dtype())) return tensor.element_count() == 1;
  return std::ranges::adjacent_find(tensor.bytes(), std::not_equal_to()) == tensor.bytes().end();
}

/// Such a stage stays, since a rewrite may transform the weights before it rounds them.
bool rounds_weights(const Stage& stage) {
  const Expr& value = stage.value;
  return stage.kind == Stage::Kind::map && value->op == Op::cast && value->dtype == DType::bf16 &&
         value[0]->op == Op::load && value[0]->dtype == DType::f32;
}

/// Makes stages of the largest parts of a map's value that are arithmetic on constants alone.
class Hoister {
 public:
  explicit Hoister(const Kernel& kernel)
      : constants_(constant_tensors(kernel)), result_(kernel), names_(tensor_name_supply(kernel)) {
    result_.stages.clear();
    for (Stage stage : kernel.stages) {
      if (stage.kind == Stage::Kind::map && !constants_.contains(stage.name)) {
        done_.clear();
        stage.value = visit(stage.value, stage);
      }
      result_.stages.push_back(std::move(stage));
    }
  }

  const Kernel& result() const { return result_; }

 private:
  Expr visit(const Expr& expr, const Stage& stage) {
    // What a select guards may be out of bounds elsewhere.
    if (expr->args.empty() || expr->op == Op::load || expr->op == Op::select) return expr;
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    if (std::optional<Expr> hoisted = hoist(expr, stage)) return done_[expr] = *hoisted;
    std::vector<Expr> args;
    args.reserve(expr->args.size());
    for (const Expr& arg : expr->args) args.push_back(visit(arg, stage));
    return done_[expr] = expr.with_args(std::move(args));
  }

  std::optional<Expr> hoist(const Expr& expr, const Stage& stage) {
    if (!is_float(expr->dtype) || expr->op == Op::cast) return std::nullopt;
    const std::vector<Expr> loads = loads_of(expr);
    const auto is_constant = [&](const Expr& loaded) { return constants_.contains(loaded->name); };
    if (loads.empty() || !std::ranges::all_of(loads, is_constant)) return std::nullopt;
    std::optional<Stage> part = stage_for_part(expr, stage);
    if (!part) return std::nullopt;
    part->name = names_.fresh("folded");
    result_.stages.push_back(*part);
    return load(part->name, expr->dtype, variables_for(part->axes));
  }

  std::set<std::string> constants_;
  Kernel result_;
  NameSupply names_;
  std::unordered_map<Expr, Expr, ExprHash> done_;
};

class Folder {
 public:
  explicit Folder(const Function& function) : names_(value_name_supply(function)) {}

  Block fold(Block block) {
    for (Node& node : block.nodes) {
      if (const auto* constant = std::get_if<Constant>(&node.operation)) {
        add_constant(node.results[0].name, constant->tensor);
      } else if (is_cheaper_than_a_copy(node, block) ||
                 (!fold_reshape(node) && !fold_kernel(node))) {
        nodes_.push_back(std::move(node));
      }
    }
    return {std::exchange(nodes_, {}), std::move(block.results)};
  }

 private:
  void add_constant(const std::string& name, const Tensor& tensor) {
    constants_.emplace(name, tensor);
    nodes_.push_back({Constant{tensor}, {}, {{name, type_of(tensor)}}});
  }

  bool fold_reshape(const Node& node) {
    if (!std::holds_alternative<Reshape>(node.operation)) return false;
    const auto source = constants_.find(node.args[0]);
    const auto shape = static_shape(node.results[0].type.shape);
    if (source == constants_.end() || !shape) return false;
    // One that does not fit may lie in a branch that is never taken.
    if (element_count(node.results[0].type.shape) != source->second.element_count()) return false;
    add_constant(node.results[0].name, source->second.reshaped(*shape));
    return true;
  }

  /// Folds what it can of a kernel call, and says whether that was all of it.
  bool fold_kernel(Node& node) {
    auto* call = std::get_if<KernelCall>(&node.operation);
    if (call == nullptr) return false;
    Kernel& kernel = call->kernel;
    mark_constants(node, kernel);
    if (dequantizes(kernel)) return false;
    const std::set<std::string> constants = constant_tensors(kernel);
    if (!std::ranges::all_of(kernel.outputs,
                             [&](const std::string& name) { return constants.contains(name); })) {
      fold_stages(node, kernel);
      return false;
    }
    const std::vector<Tensor> results = evaluate(node, kernel, kernel.outputs);
    for (size_t i = 0; i < results.size(); ++i) add_constant(node.results[i].name, results[i]);
    return !results.empty() || split_outputs(node, kernel);
  }

  /// Only a kernel of one result can be handed to its readers, to run when compiling.
  bool split_outputs(const Node& node, const Kernel& kernel) {
    if (kernel.outputs.size() == 1) return false;
    for (size_t i = 0; i < kernel.outputs.size(); ++i) {
      Kernel part = kernel;
      part.outputs = {kernel.outputs[i]};
      Node call{KernelCall{remove_unused_stages(part)}, node.args, {node.results[i]}};
      if (!fold_kernel(call)) nodes_.push_back(std::move(call));
    }
    return true;
  }

  void mark_constants(const Node& node, Kernel& kernel) const {
    Bindings literals;
    for (size_t i = 0; i < node.args.size(); ++i) {
      const auto found = constants_.find(node.args[i]);
      kernel.inputs[i].is_constant = found != constants_.end();
      if (found != constants_.end() && is_uniform(found->second)) {
        literals.emplace(kernel.inputs[i].name, element_of(found->second, 0));
      }
    }
    const auto inline_literal = [&](const Expr& expr) {
      const bool is_known =
          expr->op == Op::load && literals.contains(expr->name) && !is_indirect(expr);
      return is_known ? literals.at(expr->name) : reduce_strength(expr);
    };
    for (Stage& stage : kernel.stages) {
      stage =
          stage.with_expressions([&](const Expr& expr) { return rewrite(expr, inline_literal); });
    }
  }

  /// Turns the constant stages that other stages read into inputs.
  void fold_stages(Node& node, Kernel& kernel) {
    // A trial fills constant inputs at random, so an index must keep the stages that bound it.
    const auto gathers = [](const Stage& stage) {
      return stage.kind == Stage::Kind::scatter ||
             std::ranges::any_of(loads_of(stage), is_indirect);
    };
    if (std::ranges::none_of(kernel.inputs, &Input::is_constant) ||
        std::ranges::any_of(kernel.stages, gathers)) {
      return;
    }
    kernel = Hoister(kernel).result();
    const std::set<std::string> constants = constant_tensors(kernel);
    const auto runs_later = [&](const StageLoad& access) {
      return !constants.contains(access.stage->name);
    };
    for (auto i = std::ssize(kernel.stages); i-- > 0;) {
      const std::string name = kernel.stages[i].name;
      if (!constants.contains(name) || kernel.is_output(name) || rounds_weights(kernel.stages[i]) ||
          std::ranges::none_of(accesses_to(kernel, name), runs_later)) {
        continue;
      }
      for (const Tensor& result : evaluate(node, kernel, {name})) {
        node.args.push_back(names_.fresh("folded"));
        add_constant(node.args.back(), result);
        kernel.inputs.push_back({name, type_of(result), true});
        kernel.stages.erase(kernel.stages.begin() + i);
      }
    }
  }

  /// The values of constant stages, or none if they are better left for later.
  std::vector<Tensor> evaluate(const Node& node, const Kernel& kernel,
                               const std::vector<std::string>& stages) const {
    Kernel part = remove_unused_stages({kernel.name, {}, kernel.stages, stages});
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < kernel.inputs.size(); ++i) {
      if (accesses_to(part, kernel.inputs[i].name).empty()) continue;
      part.inputs.push_back(kernel.inputs[i]);
      inputs.push_back(constants_.at(node.args[i]));
    }
    if (!is_worth_folding(part)) return {};
    try {
      return interpret(part, inputs, {}, Precision::declared);
    } catch (const InputError&) {
      return {};  // An index is out of range, which is an error only if the call gets this far.
    }
  }

  NameSupply names_;
  std::map<std::string, Tensor> constants_;
  std::vector<Node> nodes_;
};

}  // namespace

Function fold_constants(const Function& function) {
  return with_blocks(function, constant_folder(function));
}

std::function<Block(Block)> constant_folder(const Function& function) {
  return [folder = Folder(function)](Block block) mutable { return folder.fold(std::move(block)); };
}

}  // namespace hone
