#include "compiler/kernel/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <unordered_map>

#include "compiler/kernel/literal.h"
#include "compiler/kernel/nearest_code.h"
#include "compiler/kernel/procedure.h"
#include "compiler/kernel/spelling.h"
#include "compiler/kernel/tuple.h"
#include "compiler/kernel/vector_expr.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

template <typename Items, typename Print>
std::string comma_separated(const Items& items, const Print& print) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + print(item);
  return text;
}

/// Repeats of fewer operations than this read better in place than by name.
constexpr int least_operations_to_name = 4;

/// For the operations of vector_expr.h that a procedure can hold.
std::optional<std::string> vector_text(const Expr& expr, std::vector<std::string> args) {
  const auto call = [&](std::string_view function, std::vector<std::string> first) {
    first.insert(first.end(), args.begin(), args.end());
    return fmt::format("{}({})", function, fmt::join(first, ", "));
  };
  const std::string type(to_string(expr->dtype));
  const std::string lanes = std::to_string(expr->lanes);
  switch (expr->op) {
    case Op::read:
      if (args.empty()) return std::nullopt;
      args.erase(std::remove(args.begin() + 1, args.end(), "true"), args.end());
      if (args.size() > 1 || expr->lanes > 1) args.insert(args.begin() + 1, lanes);
      [[fallthrough]];
    case Op::gather:
      return call("flat", {quote_name(expr->name)});
    case Op::broadcast:
      args.push_back(lanes);
      return call("broadcast", {});
    case Op::lane_index:
      return call("lane_index", {type, lanes});
    case Op::shuffle:
      if (args.size() < 2) return std::nullopt;
      return fmt::format("shuffle({}, {}, [{}])", args[0], args[1],
                         fmt::join(args.begin() + 2, args.end(), ", "));
    case Op::fma:
      return call(is_strict(expr) ? "exact_fma" : "fma", {});
    case Op::intrinsic:
      return call("intrinsic", {quote_string(expr->name), type, lanes});
    case Op::bitcast:
      return call(expr->lanes == expr[0]->lanes ? "bitcast" : "regroup", {type});
    case Op::shift_left:
      return is_float(expr->dtype) ? std::optional(call("scale", {})) : std::nullopt;
    default:
      return std::nullopt;
  }
}

class ExprPrinter {
 public:
  explicit ExprPrinter(const Expr& root) : root_(root) { count_uses(root); }

  /// `separator` follows each `let`.
  std::string print(std::string_view separator) {
    const std::string body = print_part(root_);
    return lets(separator) + body;
  }

  /// A part of the root, which may need `lets` before it.
  std::string print_part(const Expr& part) { return visit(part).text; }

  /// Each operand has its own `let`s.
  static std::string print_place(const Expr& place) {
    std::vector<Printed> args;
    for (const Expr& arg : place->args) args.push_back({to_text(arg)});
    return place->op == Op::variable ? to_text(place) : compose(place, args).text;
  }

  std::string lets(std::string_view separator) const {
    std::string text;
    for (const std::string& let : lets_) text += fmt::format("let {};{}", let, separator);
    return text;
  }

 private:
  struct Printed {
    std::string text;
    Precedence precedence = Precedence::atom;
    int operations = 0;
  };

  void count_uses(const Expr& expr) {
    if (expr->op == Op::variable) variables_.insert(expr->name);
    if (expr->args.empty() || ++uses_[expr] > 1) return;
    for (const Expr& arg : expr->args) count_uses(arg);
  }

  Printed visit(const Expr& expr) {
    if (expr->op == Op::constant) return {constant_text(expr, false)};
    if (expr->op == Op::variable) return {quote_name(expr->name)};
    if (const auto found = shared_.find(expr); found != shared_.end()) return found->second;

    std::vector<Printed> args;
    int operations = 1;
    for (const Expr& arg : expr->args) {
      args.push_back(visit(arg));
      operations += args.back().operations;
    }
    Printed printed = compose(expr, args);
    printed.operations = operations;
    if (uses_[expr] <= 1) return printed;
    if (operations >= least_operations_to_name) {
      std::string name = fmt::format("t{}", lets_.size());
      while (variables_.contains(name)) name += '_';
      lets_.push_back(fmt::format("{} = {}", name, printed.text));
      printed = {name};
    }
    return shared_.emplace(expr, printed).first->second;
  }

  static std::string constant_text(const Expr& constant, bool needs_type) {
    std::string text = literal_text(constant);
    if (constant->dtype == DType::boolean) return text;
    if (!needs_type && constant->dtype == default_literal_type(text)) return text;
    return fmt::format("{}({})", to_string(constant->dtype), text);
  }

  static std::string operand(const Printed& printed, bool needs_parentheses) {
    return needs_parentheses ? "(" + printed.text + ")" : printed.text;
  }

  static Printed compose(const Expr& expr, const std::vector<Printed>& args) {
    if (expr->op > Op::tuple || expr->op == Op::bitcast || expr->op == Op::shift_left) {
      std::vector<std::string> texts;
      for (const Printed& arg : args) texts.push_back(arg.text);
      if (std::optional<std::string> text = vector_text(expr, std::move(texts))) return {*text};
    }
    if (const Infix* infix = find_infix(expr->op)) {
      // A comparison on the left needs parentheses, since comparisons chain.
      const Precedence own = infix->precedence;
      const bool left_is_looser =
          args[0].precedence < own || (args[0].precedence == own && is_comparison(expr->op));
      return {fmt::format("{} {} {}", operand(args[0], left_is_looser), infix->spelling,
                          operand(args[1], args[1].precedence <= own)),
              own};
    }
    const bool is_prefix = expr->op == Op::neg || expr->op == Op::bit_not;
    if (is_prefix && expr[0]->op != Op::constant) {
      return {(expr->op == Op::neg ? "-" : "~") +
                  operand(args[0], args[0].precedence <= Precedence::prefix),
              Precedence::prefix};
    }
    const std::string list = comma_separated(args, [](const Printed& arg) { return arg.text; });
    const std::string_view type = to_string(expr->dtype);
    if (expr->op == Op::cast) {
      return {fmt::format("{}({})", type,
                          expr[0]->op == Op::constant ? constant_text(expr[0], true) : list)};
    }
    if (expr->op == Op::tuple) return {"(" + list + ")"};
    if (is_nearest_code(expr)) return {fmt::format("nearest_code({})", list)};
    if (!expr->name.empty()) return {fmt::format("{}[{}]", quote_name(expr->name), list)};
    return {fmt::format("{}({})", to_string(expr->op), list)};
  }

  Expr root_;
  std::unordered_map<Expr, int, ExprHash> uses_;
  std::set<std::string> variables_;
  std::unordered_map<Expr, Printed, ExprHash> shared_;
  std::vector<std::string> lets_;
};

std::string ranges_text(const std::vector<Axis>& axes) {
  return comma_separated(axes, [](const Axis& axis) {
    return fmt::format("{} < {}", quote_name(axis.name), extent_text(axis.extent));
  });
}

std::string body_text(const Expr& expr) { return ExprPrinter(expr).print("\n      "); }

std::string combiner_text(const TupleCombiner& combiner) {
  ExprPrinter printer(merge_of(combiner));
  std::string lines;
  for (const Accumulator& each : combiner.accumulators) {
    lines += fmt::format("{} = {} then {}\n    ", quote_name(each.name), to_text(each.identity),
                         printer.print_part(each.merged));
  }
  return fmt::format(" {{\n    {}{}return {}\n  }}", printer.lets("\n    "), lines,
                     body_text(combiner.result));
}

std::string definition_text(const Stage& stage) {
  const std::string_view combiner = to_string(stage.combiner);
  std::string value = body_text(stage.value);
  switch (stage.kind) {
    case Stage::Kind::map:
      return value;
    case Stage::Kind::reduce:
      return fmt::format("{}({} for {}){}", combiner, value, ranges_text(stage.inner_axes),
                         stage.combiner == Combiner::tuple ? combiner_text(stage.tuple) : "");
    case Stage::Kind::scan:
      return fmt::format("{}({} along {})", combiner, value,
                         quote_name(stage.axes.at(stage.scan_axis).name));
    case Stage::Kind::scatter:
      return fmt::format("{}\n      then {}({} at [{}] for {})", value, combiner,
                         body_text(stage.update), comma_separated(stage.positions, body_text),
                         ranges_text(stage.inner_axes));
  }
  HONE_UNREACHABLE();
}

/// With a procedure, an output that has no stage starts as zeros.
bool is_implied(const Kernel& kernel, const Stage& stage) {
  return kernel.is_output(stage.name) && stage.kind == Stage::Kind::map &&
         stage.value == integer_constant(stage.value->dtype, 0);
}

/// "<n>" for the sizes that no input or output shows.
std::string hidden_sizes_text(const Kernel& kernel) {
  std::vector<std::string> hidden = sizes_of(kernel);
  const auto drop_shown = [&](const TensorType& type) {
    for (const Expr& extent : type.shape) {
      for (const std::string& size : variables_of(extent)) std::erase(hidden, size);
    }
  };
  for (const Input& input : kernel.inputs) drop_shown(input.type);
  for (const std::string& output : kernel.outputs) drop_shown(kernel.type_of(output));
  return hidden.empty() ? "" : "<" + comma_separated(hidden, quote_name) + ">";
}

}  // namespace

std::string to_text(const Expr& expr) { return ExprPrinter(expr).print(" "); }

std::string place_text(const Expr& place) { return ExprPrinter::print_place(place); }

std::string extent_text(const Expr& extent) {
  const std::string text = to_text(extent);
  const Infix* infix = find_infix(extent->op);
  const bool is_loose = infix != nullptr && infix->precedence <= Precedence::comparison;
  return is_loose || text.starts_with("let ") ? "(" + text + ")" : text;
}

std::string to_text(const TensorType& type) {
  return fmt::format("{}[{}]", to_string(type.dtype), comma_separated(type.shape, extent_text));
}

std::string to_text(const Stage& stage) {
  return fmt::format("{}[{}] = {}", quote_name(stage.name), ranges_text(stage.axes),
                     definition_text(stage));
}

std::string to_text(const Kernel& kernel) {
  const auto input_text = [](const Input& input) {
    return fmt::format("{}{}: {}", input.is_constant ? "const " : "", quote_name(input.name),
                       to_text(input.type));
  };
  const auto output_text = [&](const std::string& output) {
    return fmt::format("{}: {}", quote_name(output), to_text(kernel.type_of(output)));
  };
  const std::string head = fmt::format(
      "kernel {}{}({}) -> ({}) ", quote_name(kernel.name), hidden_sizes_text(kernel),
      comma_separated(kernel.inputs, input_text), comma_separated(kernel.outputs, output_text));
  std::span<const Stage> stages = kernel.stages;
  while (kernel.procedure && !stages.empty() && is_implied(kernel, stages.back()))
    stages = stages.first(stages.size() - 1);
  std::string text;
  for (const Stage& stage : stages) {
    if (!kernel.is_output(stage.name)) {
      text += fmt::format("  {}\n", to_text(stage));
      continue;
    }
    const std::string axes =
        comma_separated(stage.axes, [](const Axis& axis) { return quote_name(axis.name); });
    text += fmt::format("  {}[{}] = {}\n", quote_name(stage.name), axes, definition_text(stage));
  }
  if (!kernel.procedure) return head + "{\n" + text + "}\n";
  return head + (text.empty() ? "" : "{\n" + text + "} ") + to_text(*kernel.procedure);
}

}  // namespace hone
