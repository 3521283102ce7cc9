#include "compiler/passes/reduce_codes.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "compiler/backends/backend.h"
#include "compiler/graph/walk.h"
#include "compiler/passes/access.h"
#include "compiler/passes/choose_signedness.h"
#include "compiler/passes/inline_stages.h"
#include "compiler/passes/quantized.h"

namespace hone {
namespace {

/// No code is further than 255 from zero or from its zero point.
constexpr int64_t max_products = std::numeric_limits<int32_t>::max() / (255 * 255);

/// A load, in a reduction, of a stage that dequantises.
struct Operand {
  const Stage* source;
  std::vector<Expr> indices;
  Dequantization parts;  ///< In the axes of `source`.

  /// An expression of the source's axes, in those of the reduction.
  Expr at_load(const Expr& expr) const {
    Bindings bindings;
    for (size_t i = 0; i < indices.size(); ++i) bindings.emplace(source->axes[i].name, indices[i]);
    return substitute(expr, bindings);
  }

  Expr zero_point() const { return at_load(parts.zero_point); }

  Expr scaled(const Expr& value) const {
    return parts.scale ? value * at_load(*parts.scale) : value;
  }
};

std::optional<Operand> operand_of(const Kernel& kernel, const Stage& reduction,
                                  const Expr& loaded) {
  const Stage* source = loaded->op == Op::load ? kernel.find_stage(loaded->name) : nullptr;
  if (source == nullptr || source->kind != Stage::Kind::map || is_indirect(loaded)) {
    return std::nullopt;
  }
  const std::optional<Dequantization> parts = as_dequantization(source->value, reduction.combiner);
  if (!parts) return std::nullopt;
  const Operand operand{source, loaded->args, *parts};
  for (const Expr& parameter : {parts->zero_point, parts->scale.value_or(0)}) {
    if (!axes_used(operand.at_load(parameter), reduction.inner_axes).empty()) return std::nullopt;
  }
  return operand;
}

/// The two factors of a sum of products, if it cannot overflow.
std::optional<std::pair<Operand, Operand>> factors_of(const Kernel& kernel, const Stage& stage) {
  if (!sums_products(stage)) return std::nullopt;
  Shape extents;
  for (const Axis& axis : stage.inner_axes) extents.push_back(axis.extent);
  const std::optional<int64_t> products = element_count(extents).as_integer();
  const std::optional<Operand> first = operand_of(kernel, stage, stage.value[0]);
  const std::optional<Operand> second = operand_of(kernel, stage, stage.value[1]);
  if (!first || !second || !products || *products > max_products) return std::nullopt;
  return std::pair(*first, *second);
}

/// The operand of a maximum, if dequantising keeps the order of its codes.
std::optional<Operand> pooled_operand(const Kernel& kernel, const Stage& stage) {
  if (stage.kind != Stage::Kind::reduce || stage.combiner != Combiner::max) return std::nullopt;
  std::optional<Operand> operand = operand_of(kernel, stage, stage.value);
  if (!operand || !operand->parts.scale) return std::nullopt;
  const Expr& scale = *operand->parts.scale;
  return scale->op == Op::constant && scale->real > 0 ? operand : std::nullopt;
}

class Rewriter {
 public:
  Rewriter(const Kernel& kernel, DType activations)
      : kernel_(kernel),
        constants_(constant_tensors(kernel)),
        activations_(activations),
        names_(tensor_name_supply(kernel)) {}

  Kernel run() {
    for (const Stage& stage : kernel_.stages) {
      if (const auto factors = factors_of(kernel_, stage)) {
        add_contraction(stage, factors->first, factors->second);
      } else if (const auto operand = pooled_operand(kernel_, stage)) {
        add_maximum(stage, *operand);
      } else {
        stages_.push_back(stage);
      }
    }
    if (stages_.size() == kernel_.stages.size()) return kernel_;
    return inline_stages({kernel_.name, kernel_.inputs, stages_, kernel_.outputs});
  }

 private:
  /// sum((x - zx) * (w - zw)) is sum(x * w) - zx * sum(w - zw) - zw * sum(x). The last term alone
  /// costs time, and symmetric weights have none.
  void add_contraction(const Stage& stage, Operand data, Operand weights) {
    if (constants_.contains(data.source->name)) std::swap(data, weights);
    data.parts = data.parts.with_codes_of(activations_);
    weights.parts = weights.parts.with_codes_of(DType::i8);
    const Expr x = cast(DType::i32, add_codes(data));
    const Expr w = cast(DType::i32, add_codes(weights));
    const bool is_symmetric = weights.zero_point().as_integer() == 0;

    std::vector<Expr> corrections;
    if (data.zero_point().as_integer() != 0) {
      const Expr centred = is_symmetric ? w : w - weights.zero_point();
      corrections.push_back(data.zero_point() * add_partial_sum(stage, "weight_sum", centred));
    }
    if (!is_symmetric) {
      corrections.push_back(weights.zero_point() * add_partial_sum(stage, "data_sum", x));
    }
    Expr total = add_reduction(stage, "dot", stage.axes, x * w);
    for (const Expr& correction : corrections) total = total - correction;
    total = weights.scaled(data.scaled(cast(stage.value->dtype, total)));
    stages_.push_back({stage.name, stage.axes, total});
  }

  void add_maximum(const Stage& stage, const Operand& operand) {
    const Expr greatest = add_reduction(stage, "greatest", stage.axes, add_codes(operand));
    const Expr centred = cast(DType::i32, greatest) - operand.zero_point();
    stages_.push_back({stage.name, stage.axes, operand.scaled(cast(DType::f32, centred))});
  }

  // Each of these adds a stage, and returns its load in the axes of the original reduction.

  Expr add_codes(const Operand& operand) {
    stages_.push_back({names_.fresh("codes"), operand.source->axes, operand.parts.codes});
    return load(stages_.back().name, operand.parts.codes->dtype, operand.indices);
  }

  Expr add_partial_sum(const Stage& original, const std::string& name, const Expr& term) {
    std::vector<Axis> axes;
    for (const size_t axis : axes_used(term, original.axes)) axes.push_back(original.axes[axis]);
    return add_reduction(original, name, axes, term);
  }

  Expr add_reduction(Stage stage, const std::string& name, const std::vector<Axis>& axes,
                     const Expr& term) {
    stage.name = names_.fresh(name);
    stage.axes = axes;
    stage.value = term;
    stages_.push_back(stage);
    return load(stage.name, term->dtype, variables_for(axes));
  }

  const Kernel& kernel_;
  std::set<std::string> constants_;
  DType activations_;
  NameSupply names_;
  std::vector<Stage> stages_;
};

bool has_quantized_contraction(const Function& function) {
  bool found = false;
  for_each_node(function.body, [&](const Node& node) {
    const auto* call = std::get_if<KernelCall>(&node.operation);
    if (call == nullptr) return;
    for (const Stage& stage : call->kernel.stages) {
      found |= factors_of(call->kernel, stage).has_value();
    }
  });
  return found;
}

}  // namespace

Function reduce_codes(const Function& function, const Target& target) {
  const DType activations = capabilities_of(target).quantized_activations;
  const auto rewrite_block = [&](Block block) {
    for (Node& node : block.nodes) {
      auto* call = std::get_if<KernelCall>(&node.operation);
      if (call != nullptr) call->kernel = Rewriter(call->kernel, activations).run();
    }
    return block;
  };
  return with_blocks(
      has_quantized_contraction(function) ? choose_signedness(function, activations) : function,
      rewrite_block);
}

}  // namespace hone
