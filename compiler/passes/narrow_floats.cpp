#include "compiler/passes/narrow_floats.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/passes/access.h"
#include "compiler/passes/dataflow.h"

namespace hone {
namespace {

using Names = std::set<std::string>;

bool chooses(const Expr& expr) { return expr->op == Op::select && !is_unwieldy(expr); }

bool is_literal_of(DType dtype, const Expr& expr) {
  return expr->op == Op::constant && round_to(dtype, expr->real) == expr->real;
}

/// The 16-bit type that holds every value of the `f32` expression, if its form shows one.
std::optional<DType> exact_type(const Expr& expr) {
  if (expr->op == Op::cast && is_half(expr[0]->dtype)) return expr[0]->dtype;
  if (!chooses(expr)) return std::nullopt;
  const std::optional<DType> first = exact_type(expr[1]);
  const std::optional<DType> second = exact_type(expr[2]);
  if (first && (first == second || is_literal_of(*first, expr[2]))) return first;
  return second && is_literal_of(*second, expr[1]) ? second : std::nullopt;
}

/// `expr` as `dtype`. What only moves elements still only moves them.
Expr narrowed(DType dtype, const Expr& expr) {
  if (expr->op == Op::cast && expr[0]->dtype == dtype) return expr[0];
  if (is_literal_of(dtype, expr)) return float_constant(dtype, expr->real);
  if (chooses(expr)) return select(expr[0], narrowed(dtype, expr[1]), narrowed(dtype, expr[2]));
  return cast(dtype, expr);
}

bool copies_its_input(const Kernel& kernel) {
  if (kernel.inputs.size() != 1 || kernel.stages.size() != 1) return false;
  const Stage& stage = kernel.stages[0];
  return stage.kind == Stage::Kind::map && stage.value->op == Op::load &&
         is_identity({&stage, stage.value}, kernel.inputs[0].type.shape);
}

class Narrower {
 public:
  /// It rounds those of `chosen` that have a declared type.
  Narrower(const Block& block, Names chosen) : aliases_(block), chosen_(std::move(chosen)) {}

  void narrow(Node& node) {
    if (auto* call = std::get_if<KernelCall>(&node.operation)) {
      if (narrow_call(node, call->kernel) && copies_its_input(call->kernel))
        node.operation = Reshape{};
    } else if (std::holds_alternative<Reshape>(node.operation)) {
      if (const auto found = values_.find(aliases_.root(node.args[0])); found != values_.end())
        node.results[0].type.dtype = found->second.dtype;
    }
  }

 private:
  struct Narrowed {
    DType dtype;
    /// It is, or moves, a declared value. Any other may be 16-bit arithmetic that is carried with
    /// more precision, which a reader's conversions are there to round.
    bool is_declared;
  };
  using Tensors = std::map<std::string, Narrowed>;

  static bool is_declared(const Expr& expr, const Tensors& tensors) {
    return expr->op == Op::load && tensors.contains(expr->name) &&
           tensors.at(expr->name).is_declared;
  }

  static Expr widen_loads(const Expr& expr, const Tensors& tensors) {
    return rewrite(expr, [&](const Expr& node) {
      if (node->op == Op::load && tensors.contains(node->name))
        return cast(DType::f32, load(node->name, tensors.at(node->name).dtype, node->args));
      const bool is_round_trip = node->op == Op::cast && node[0]->op == Op::cast &&
                                 node[0]->dtype == DType::f32 && node[0][0]->dtype == node->dtype &&
                                 is_declared(node[0][0], tensors);
      return is_round_trip ? node[0][0] : node;
    });
  }

  /// `result` is what the call makes of the stage, or null if it is no output.
  std::optional<DType> narrow_type(const Stage& stage, const Value* result) const {
    if (stage.value->dtype != DType::f32) return std::nullopt;
    if (result != nullptr) {
      if (aliases_.is_pinned(result->name)) return std::nullopt;
      if (result->declared && chosen_.contains(result->name)) return result->declared;
    }
    // A constant of one element is about to become a literal, which is best left wide.
    if (stage.kind != Stage::Kind::map || element_count(stage.type().shape) == 1)
      return std::nullopt;
    return exact_type(stage.value);
  }

  /// Says whether it changed anything.
  bool narrow_call(Node& node, Kernel& kernel) {
    Tensors tensors;
    for (size_t i = 0; i < node.args.size(); ++i) {
      const auto found = values_.find(aliases_.root(node.args[i]));
      if (found == values_.end()) continue;
      kernel.inputs[i].type.dtype = found->second.dtype;
      tensors.emplace(kernel.inputs[i].name, found->second);
    }
    NameSupply names = tensor_name_supply(kernel);
    for (Stage& stage : std::exchange(kernel.stages, {})) {
      if (!tensors.empty())
        stage = stage.with_expressions([&](const Expr& e) { return widen_loads(e, tensors); });
      const auto output = std::ranges::find(kernel.outputs, stage.name);
      Value* result =
          output == kernel.outputs.end() ? nullptr : &node.results[output - kernel.outputs.begin()];
      if (const std::optional<DType> dtype = narrow_type(stage, result)) {
        if (stage.kind != Stage::Kind::map) {
          const std::string& wide = kernel.stages.emplace_back(stage).name = names.fresh("acc");
          stage = {stage.name, stage.axes, load(wide, DType::f32, variables_for(stage.axes))};
        }
        stage.value = narrowed(*dtype, stage.value);
        const auto reads_declared = [&](const Expr& e) { return is_declared(e, tensors); };
        const Narrowed tensor{*dtype, (result != nullptr && result->declared) ||
                                          std::ranges::any_of(loads_of(stage), reads_declared)};
        tensors.emplace(stage.name, tensor);
        if (result != nullptr) {
          *result = {result->name, stage.type()};
          values_.emplace(result->name, tensor);
        }
      }
      kernel.stages.push_back(std::move(stage));
    }
    return !tensors.empty();
  }

  Aliases aliases_;
  Names chosen_;
  Tensors values_;  ///< By their roots.
};

Block narrow_values(Block block, Names chosen) {
  Narrower narrower(block, std::move(chosen));
  for (Node& node : block.nodes) narrower.narrow(node);
  return block;
}

/// Adds the tensors whose elements `expr` hands on as they are, or times one number.
void add_sources(const Kernel& kernel, const Expr& expr, Names& sources) {
  const auto is_one_number = [&](const Expr& factor) {
    return factor->op == Op::load && element_count(kernel.type_of(factor->name).shape) == 1;
  };
  if (expr->op == Op::load) {
    sources.insert(expr->name);
  } else if (chooses(expr)) {
    for (const size_t arm : {1, 2}) add_sources(kernel, expr[arm], sources);
  } else if (expr->op == Op::mul) {
    for (const size_t side : {0, 1}) {
      if (is_one_number(expr[1 - side]) && !is_one_number(expr[side]))
        add_sources(kernel, expr[side], sources);
    }
  }
}

using ProductTest = std::function<bool(const Kernel&, const Stage&)>;

Names factors_and_their_sources(const Block& block, const ProductTest& counts) {
  const Aliases aliases(block);
  Names values;
  for (auto node = block.nodes.rbegin(); node != block.nodes.rend(); ++node) {
    const auto* call = std::get_if<KernelCall>(&node->operation);
    if (call == nullptr) continue;
    const Kernel& kernel = call->kernel;
    Names tensors;
    for (size_t i = 0; i < kernel.outputs.size(); ++i) {
      if (values.contains(node->results[i].name)) tensors.insert(kernel.outputs[i]);
    }
    for (auto stage = kernel.stages.rbegin(); stage != kernel.stages.rend(); ++stage) {
      if (const auto operands = contraction_operands(*stage)) {
        if (counts(kernel, *stage)) tensors.insert({operands->first->name, operands->second->name});
      } else if (stage->kind == Stage::Kind::map && tensors.contains(stage->name)) {
        add_sources(kernel, stage->value, tensors);
      }
    }
    for (size_t i = 0; i < node->args.size(); ++i) {
      if (tensors.contains(kernel.inputs[i].name)) values.insert(aliases.root(node->args[i]));
    }
  }
  return values;
}

/// A statistic has one element for each result of a plain reduction, or is a map of statistics. Its
/// terms, such as squares, are the results of maps that such a reduction reads.
Names all_but_statistics_and_terms(const Block& block) {
  const Aliases aliases(block);
  Names statistics;
  Names maps;
  Names others;
  for (const Node& node : block.nodes) {
    const auto* call = std::get_if<KernelCall>(&node.operation);
    if (call == nullptr) continue;
    const std::vector<const Stage*> stages = combining_stages(call->kernel);
    bool maps_statistics = stages.empty();
    for (size_t i = 0; i < node.args.size(); ++i) {
      const Input& input = call->kernel.inputs[i];
      const std::string value = aliases.root(node.args[i]);
      const auto reduces = [](const StageLoad& read) { return is_plain_reduction(*read.stage); };
      maps_statistics &= input.is_constant || statistics.contains(value);
      if (maps.contains(value) &&
          std::ranges::any_of(accesses_to(call->kernel, input.name), reduces))
        others.erase(value);
    }
    for (const Value& result : node.results) {
      const auto sums_up = [&](const Stage* stage) {
        return is_plain_reduction(*stage) &&
               element_count(stage->type().shape) == element_count(result.type.shape);
      };
      const bool is_statistic = maps_statistics || std::ranges::any_of(stages, sums_up);
      (is_statistic ? statistics : others).insert(result.name);
      if (stages.empty()) maps.insert(result.name);
    }
  }
  return others;
}

Block narrow_for_instruction(Block block, DType type, const Precisions& precisions) {
  bool has_narrow_factor = false;
  Names values = factors_and_their_sources(block, [&](const Kernel& kernel, const Stage& stage) {
    if (!is_matrix_product(stage)) return false;
    const Names constants = constant_tensors(kernel);
    bool has_weights = false;
    bool is_narrow = false;
    for (const Expr& factor : stage.value->args) {
      const Expr read = unconverted(factor);
      if (read->dtype != type && (read->dtype != DType::f32 || constants.contains(read->name)))
        return false;
      has_weights |= constants.contains(read->name);
      is_narrow |= read->dtype == type;
    }
    const bool gains = precisions.multiplies_faster(stage, type, has_weights);
    has_narrow_factor |= gains && is_narrow;
    return gains;
  });
  Names chosen;
  for (const Node& node : block.nodes) {
    for (const Value& result : node.results) {
      if (result.declared == type && values.contains(result.name)) chosen.insert(result.name);
    }
  }
  if (chosen.empty() && !has_narrow_factor) return block;
  return narrow_values(std::move(block), std::move(chosen));
}

/// Whether the kernel's result takes about as long to move as to compute.
bool is_bound_by_its_result(const Kernel& kernel) {
  constexpr double fewest_elements = 1 << 17;  // Fewer stay in a core's own cache.
  constexpr double most_terms = 256;
  const std::optional<Contraction> product = sole_contraction(kernel);
  const Stage& last = kernel.stages.back();
  return product && product->has_weights && kernel.outputs == std::vector{last.name} &&
         last.value->dtype == DType::f32 && likely_points(last.axes) >= fewest_elements &&
         likely_points(product->first.stage->inner_axes) <= most_terms;
}

bool has_wide_matrix_factors(const Stage& stage) {
  return is_matrix_product(stage) &&
         std::ranges::any_of(stage.value->args, [](const Expr& e) { return e->op == Op::load; });
}

Block narrow_chosen_storage(Block block, const std::vector<DType>& types, const Chooser& choose) {
  const Aliases aliases(block);
  const Names factors = factors_and_their_sources(
      block, [](const Kernel&, const Stage& stage) { return has_wide_matrix_factors(stage); });
  Names chosen;
  for (Node& node : block.nodes) {
    const auto* call = std::get_if<KernelCall>(&node.operation);
    if (call == nullptr || !is_bound_by_its_result(call->kernel)) continue;
    Value& result = node.results[0];
    if (result.declared || aliases.is_pinned(result.name) || factors.contains(result.name))
      continue;
    Region region{Region::Kind::precision, result.name + std::string(stored_suffix), {"f32"}};
    for (const DType type : types)
      region.alternatives.push_back(std::string(to_string(type)) + " storage");
    const size_t choice = choose(region);
    if (choice == 0) continue;
    result.declared = types.at(choice - 1);
    chosen.insert(result.name);
  }
  if (chosen.empty()) return block;
  return narrow_values(std::move(block), std::move(chosen));
}

}  // namespace

Function narrow_factors(const Function& function) {
  return with_blocks(function, [](Block block) {
    Names chosen = factors_and_their_sources(block, [](auto&&...) { return true; });
    return narrow_values(std::move(block), std::move(chosen));
  });
}

Function narrow_matrix_factors(const Function& function, const Precisions& precisions) {
  return with_blocks(function, [&](Block block) {
    for (const DType type : {DType::f16, DType::bf16})
      block = narrow_for_instruction(std::move(block), type, precisions);
    return block;
  });
}

Function narrow_storage(const Function& function, const Precisions& precisions,
                        const Chooser& choose) {
  return with_blocks(function, [&](Block block) {
    return narrow_chosen_storage(std::move(block), precisions.storage_types(), choose);
  });
}

Function narrow_results(const Function& function) {
  return with_blocks(function, [](Block block) {
    Names chosen = all_but_statistics_and_terms(block);
    return narrow_values(std::move(block), std::move(chosen));
  });
}

}  // namespace hone
