#include "compiler/passes/choose_signedness.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/passes/access.h"
#include "compiler/passes/quantized.h"

namespace hone {
namespace {

/// Disjoint sets of tensors. Those that must keep their type are joined with `pinned`.
class Groups {
 public:
  static constexpr size_t pinned = 0;

  size_t add() {
    parents_.push_back(parents_.size());
    return parents_.back();
  }

  void join(size_t a, size_t b) {
    a = root(a);
    b = root(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

  size_t root(size_t tensor) const {
    while (parents_[tensor] != tensor) tensor = parents_[tensor];
    return tensor;
  }

 private:
  std::vector<size_t> parents_{pinned};
};

/// The place of the first operand among which the operation chooses, if it only does that.
std::optional<size_t> first_choice(const Expr& expr) {
  if (expr->op == Op::select) return 1;
  if (expr->op == Op::min || expr->op == Op::max) return 0;
  return std::nullopt;
}

bool only_chooses(const Stage& stage) {
  return stage.kind == Stage::Kind::map ||
         (stage.kind == Stage::Kind::reduce &&
          (stage.combiner == Combiner::min || stage.combiner == Combiner::max));
}

bool widens_load(const Expr& expr) {
  return expr->op == Op::cast && expr[0]->op == Op::load &&
         (expr->dtype == DType::i32 || expr->dtype == DType::f32);
}

class SignednessChooser {
 public:
  SignednessChooser(const Block& block, DType dtype)
      : to_(dtype),
        from_(dtype == DType::u8 ? DType::i8 : DType::u8),
        tensors_(block.nodes.size()) {
    for (size_t i = 0; i < block.nodes.size(); ++i) {
      const Node& node = block.nodes[i];
      if (const auto* call = std::get_if<KernelCall>(&node.operation)) {
        add_kernel(node, call->kernel, tensors_[i]);
      } else if (std::holds_alternative<Reshape>(node.operation)) {
        values_[node.results[0].name] = value(node.args[0]);
      } else {
        for_each_use(node, [&](const std::string& name) { pin(value(name)); });
      }
    }
    for (const std::string& name : block.results) pin(value(name));
  }

  void apply(Block& block) const {
    for (size_t i = 0; i < block.nodes.size(); ++i) {
      Node& node = block.nodes[i];
      for (Value& result : node.results) {
        if (changes(value(result.name))) result.type.dtype = to_;
      }
      if (auto* call = std::get_if<KernelCall>(&node.operation)) apply(call->kernel, tensors_[i]);
    }
  }

 private:
  using Tensors = std::map<std::string, size_t>;

  /// What no kernel of this block makes is pinned.
  size_t value(const std::string& name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? Groups::pinned : found->second;
  }

  void pin(size_t tensor) { groups_.join(tensor, Groups::pinned); }
  bool changes(size_t tensor) const { return groups_.root(tensor) != Groups::pinned; }

  void add_kernel(const Node& node, const Kernel& kernel, Tensors& tensors) {
    for (size_t i = 0; i < node.args.size(); ++i) {
      tensors[kernel.inputs[i].name] = value(node.args[i]);
    }
    const std::set<std::string> constants = constant_tensors(kernel);
    for (const Stage& stage : kernel.stages) {
      const bool may_change =
          stage.value->dtype == from_ && only_chooses(stage) && !constants.contains(stage.name);
      const size_t tensor = tensors[stage.name] = may_change ? groups_.add() : Groups::pinned;
      for (const Expr& expr : stage.expressions()) add_definition(tensor, expr, tensors);
      if (!is_integer_contraction(stage)) continue;
      for (const Expr& loaded : loads_of(stage)) pin(tensors.at(loaded->name));
    }
    for (size_t i = 0; i < node.results.size(); ++i) {
      values_[node.results[i].name] = tensors.at(kernel.outputs[i]);
    }
  }

  /// Takes note of `expr`, which is one of the values that `tensor` may hold.
  void add_definition(size_t tensor, const Expr& expr, const Tensors& tensors) {
    if (const std::optional<size_t> first = first_choice(expr)) {
      for (size_t i = 0; i < *first; ++i) add_uses(expr[i], tensors);
      for (size_t i = *first; i < expr->args.size(); ++i) add_definition(tensor, expr[i], tensors);
    } else if (expr->op == Op::load) {
      groups_.join(tensor, tensors.at(expr->name));
      for (const Expr& index : expr->args) add_uses(index, tensors);
    } else {
      const bool quantizes = expr->op == Op::cast && without_rounding(expr[0]);
      if (!quantizes && expr->op != Op::constant) pin(tensor);
      add_uses(expr, tensors);
    }
  }

  void add_uses(const Expr& expr, const Tensors& tensors) {
    if (expr->op == Op::load) pin(tensors.at(expr->name));
    for_each_node(expr, [&](const Expr& node) {
      for (const Expr& arg : node->args) {
        if (arg->op == Op::load && !widens_load(node)) pin(tensors.at(arg->name));
      }
    });
  }

  void apply(Kernel& kernel, const Tensors& tensors) const {
    for (Input& input : kernel.inputs) {
      if (changes(tensors.at(input.name))) input.type.dtype = to_;
    }
    const auto shift_use = [&](const Expr& expr) {
      if (!widens_load(expr) || !changes(tensors.at(expr[0]->name))) return expr;
      const Expr widened = cast(DType::i32, load(expr[0]->name, to_, expr[0]->args));
      return cast(expr->dtype, widened - integer_constant(DType::i32, shift_to(to_)));
    };
    for (Stage& stage : kernel.stages) {
      stage = stage.with_expressions([&](const Expr& expr) { return rewrite(expr, shift_use); });
      if (changes(tensors.at(stage.name))) stage.value = shift_definition(stage.value);
    }
  }

  Expr shift_definition(const Expr& expr) const {
    switch (expr->op) {
      case Op::constant:
        return integer_constant(to_, expr->integer + shift_to(to_));
      case Op::load:
        return load(expr->name, to_, expr->args);
      case Op::cast:
        return cast(to_, expr[0] + integer_constant(DType::f32, shift_to(to_)));
      case Op::select:
        return select(expr[0], shift_definition(expr[1]), shift_definition(expr[2]));
      default:
        return binary(expr->op, shift_definition(expr[0]), shift_definition(expr[1]));
    }
  }

  DType to_;
  DType from_;
  Groups groups_;
  Tensors values_;
  std::vector<Tensors> tensors_;  ///< Each kernel call's inputs and stages.
};

}  // namespace

Function choose_signedness(const Function& function, DType dtype) {
  return with_blocks(function, [&](Block block) {
    SignednessChooser(block, dtype).apply(block);
    return block;
  });
}

}  // namespace hone
