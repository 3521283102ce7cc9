#include "session/problems/kernel/trial_task.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "compiler/kernel/canonical.h"
#include "compiler/kernel/procedure.h"
#include "compiler/kernel/simplify.h"
#include "compiler/schedule/cache_inputs.h"
#include "runtime/base/error.h"
#include "session/problems/kernel/procedure_inputs.h"

namespace hone {
namespace {

/// What a kernel asks of one input.
struct Needs {
  bool positive = false;
  bool is_mask = false;  ///< A wide integer that turns into a float, as attention masks do.
  bool is_sorted = false;
  std::optional<int64_t> index_extent;
  double sum_length = 1;
  double product_length = 1;
};

double length_of(const Stage& stage) {
  if (stage.kind == Stage::Kind::scan) {
    return static_cast<double>(stage.axes[stage.scan_axis].extent.as_integer().value_or(1));
  }
  double length = 1;
  for (const Axis& axis : stage.inner_axes) {
    length *= static_cast<double>(axis.extent.as_integer().value_or(1));
  }
  return length;
}

/// The operands whose being positive makes `expr` positive. None if it cannot be negative anyway.
std::vector<Expr> operands_that_set_sign(const Expr& expr) {
  switch (expr->op) {
    case Op::abs:
    case Op::exp:
    case Op::cosh:
    case Op::sqrt:
      return {};
    case Op::mul:
      return expr[0] == expr[1] ? std::vector<Expr>{} : expr->args;
    case Op::sub:  // Positive inputs are larger than signed ones.
      return {expr[0]};
    case Op::pow:
      if (expr[1]->op == Op::constant && std::fmod(expr[1]->real, 2) == 0) return {};
      return {expr[0]};
    case Op::select:
      return {expr[1], expr[2]};
    default:
      return expr->args;
  }
}

/// The operands that carry a value into `expr`, as opposed to choosing one.
std::vector<Expr> value_operands(const Expr& expr) {
  return expr->op == Op::select ? std::vector<Expr>{expr[1], expr[2]} : expr->args;
}

class Analysis {
 public:
  explicit Analysis(const Kernel& kernel) : kernel_(kernel) {
    for (const Stage& stage : kernel.stages) {
      for (const Expr& expr : stage.expressions()) {
        for_each_node(expr, [this](const Expr& node) { note_domain(node); });
      }
      if (stage.kind == Stage::Kind::reduce || stage.kind == Stage::Kind::scan) note_fan_in(stage);
    }
    if (!kernel.procedure) return;
    for_each_node(kernel.procedure->steps, [this](const Expr& node) {
      if (node->op != Op::checked) note_domain(node);
    });
    for (const auto& [input, use] : index_uses(kernel)) {
      if (use.greatest) needs_[input].index_extent = *use.greatest + 1;
      needs_[input].is_sorted = use.is_sorted;
    }
  }

  Needs needs_of(const std::string& input) { return needs_[input]; }

 private:
  using Operands = std::vector<Expr> (*)(const Expr&);

  /// The inputs that `root` comes from, through earlier stages, following only `operands`.
  std::vector<const Input*> sources_of(const Expr& root, Operands operands) const {
    std::vector<const Input*> sources;
    std::unordered_set<Expr, ExprHash> seen;
    for (std::vector<Expr> pending{root}; !pending.empty();) {
      const Expr expr = pending.back();
      pending.pop_back();
      if (!seen.insert(expr).second) continue;
      if (expr->op != Op::load) {
        for (const Expr& operand : operands(expr)) pending.push_back(operand);
      } else if (const Stage* stage = kernel_.find_stage(expr->name)) {
        pending.push_back(stage->value);
        if (stage->kind == Stage::Kind::scatter) pending.push_back(stage->update);
      } else if (const Input* input = kernel_.find_input(expr->name)) {
        sources.push_back(input);
      }
    }
    return sources;
  }

  void need_positive(const Expr& expr) {
    for (const Input* input : sources_of(expr, operands_that_set_sign)) {
      needs_[input->name].positive = true;
    }
  }

  void note_domain(const Expr& node) {
    switch (node->op) {
      case Op::log:
      case Op::sqrt:
      case Op::acosh:
        need_positive(node[0]);
        break;
      case Op::pow:
        if (node[1]->op != Op::constant || node[1]->real < 0 || std::fmod(node[1]->real, 1) != 0) {
          need_positive(node[0]);
        }
        break;
      case Op::div:
      case Op::mod:
      case Op::trunc_div:
      case Op::trunc_mod:
        need_positive(node[1]);
        break;
      case Op::checked:
        for (const Input* input : sources_of(node[0], value_operands)) {
          std::optional<int64_t>& extent = needs_[input->name].index_extent;
          extent = std::min(extent.value_or(INT64_MAX), bounds_of(node[1]).high);
        }
        break;
      case Op::cast:
        if (is_float(node->dtype) && node[0]->dtype == DType::i64) {
          for (const Input* input : sources_of(node[0], value_operands)) {
            needs_[input->name].is_mask = true;
          }
        }
        break;
      default:
        break;
    }
  }

  /// A sum of products shrinks one factor, as networks do their weights.
  void note_fan_in(const Stage& stage) {
    const std::vector<const Input*> sources = sources_of(stage.value, value_operands);
    if (stage.combiner == Combiner::prod) {
      for (const Input* input : sources) {
        double& length = needs_[input->name].product_length;
        length = std::max(length, length_of(stage));
      }
    } else if (stage.combiner == Combiner::sum && stage.value->op == Op::mul &&
               stage.value[0] != stage.value[1]) {
      const std::vector<const Input*> factor = sources_of(stage.value[1], value_operands);
      if (factor.empty()) return;
      double& length = needs_[factor.front()->name].sum_length;
      length = std::max(length, length_of(stage));
    }
  }

  const Kernel& kernel_;
  std::map<std::string, Needs> needs_;
};

std::pair<double, double> range_for(DType dtype, const Needs& needs) {
  if (dtype == DType::boolean) return {0, 1};
  if (is_float(dtype)) {
    if (needs.product_length > 1) {
      const double spread = 1 / std::sqrt(needs.product_length);
      return {1 - spread, 1 + spread};
    }
    const double scale = std::min(1.0, std::sqrt(9 / needs.sum_length));
    if (needs.positive) return {scale, 2 * scale};
    return {needs.index_extent ? 0 : -scale, scale};
  }
  if (needs.index_extent) {
    const double highest = byte_size(dtype) < 4 ? static_cast<double>(max_value(dtype)->integer)
                                                : static_cast<double>(INT32_MAX);
    return {0, std::clamp(static_cast<double>(*needs.index_extent - 1), 0.0, highest)};
  }
  if (needs.positive) return {1, 127};
  if (needs.is_mask) return {0, 1};
  return is_signed(dtype) ? std::pair{-128.0, 127.0} : std::pair{0.0, 255.0};
}

DType narrowest_float(const Kernel& kernel) {
  DType narrowest = DType::f64;
  const auto rank = [](DType dtype) { return dtype == DType::bf16 ? 0 : byte_size(dtype); };
  const auto note = [&](const Expr& node) {
    // Loads are left out: a narrow input is the same to every schedule.
    if (node->op != Op::load && is_float(node->dtype) && rank(node->dtype) < rank(narrowest)) {
      narrowest = node->dtype;
    }
  };
  for (const Stage& stage : kernel.stages) {
    if (is_float(stage.value->dtype)) note(float_constant(stage.value->dtype, 0));
    for (const Expr& expr : stage.expressions()) for_each_node(expr, note);
  }
  if (kernel.procedure) for_each_node(kernel.procedure->steps, note);
  return narrowest;
}

TrialTensor describe_tensor(const Kernel& kernel, const std::string& name) {
  const TensorType type = kernel.type_of(name);
  std::optional<std::vector<int64_t>> shape = static_shape(type.shape);
  HONE_CHECK(shape.has_value());
  return {.name = name, .dtype = type.dtype, .shape = std::move(*shape)};
}

}  // namespace

TrialTask describe_task(const Kernel& kernel, const Dimensions& sizes, const Target& target,
                        bool cold_constants, uint64_t seed) {
  const Kernel sized = bind_sizes(kernel, Bindings(sizes.begin(), sizes.end()));
  TrialTask task{.kernel = canonical_text(kernel),
                 .target = target,
                 .sizes = sizes,
                 .seed = seed,
                 .precision = narrowest_float(sized),
                 .cold_constants = cold_constants};
  Analysis analysis(sized);
  const std::set<std::string> caches = cache_inputs(kernel);
  for (const Input& input : sized.inputs) {
    TrialTensor& tensor = task.inputs.emplace_back(describe_tensor(sized, input.name));
    std::tie(tensor.low, tensor.high) = range_for(tensor.dtype, analysis.needs_of(input.name));
    tensor.is_sorted = analysis.needs_of(input.name).is_sorted;
    tensor.is_constant = input.is_constant;
    tensor.is_cache = caches.contains(input.name);
  }
  for (const std::string& output : sized.outputs) {
    task.outputs.push_back(describe_tensor(sized, output));
  }
  return task;
}

}  // namespace hone
