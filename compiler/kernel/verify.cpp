#include "compiler/kernel/verify.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/kernel/spelling.h"
#include "compiler/kernel/text.h"
#include "compiler/kernel/tuple.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

using Names = std::set<std::string>;

void verify_name(const std::string& name) {
  if (!is_identifier(name)) throw InputError("the name '{}' is not an identifier", name);
}

void verify_operation(const Expr& node) {
  if (node->op == Op::tuple)
    throw InputError("{} can only be the terms of a `reduce`", to_text(node));
  if (node->op > Op::tuple || node->lanes != 1)
    throw InputError("{} belongs to the loop IR", to_text(node));
}

void verify_type(std::string_view role, const Expr& value, const Accumulator& accumulator) {
  if (value->dtype == accumulator.identity->dtype) return;
  throw InputError("the accumulator '{}' is {}, but its {} is {}", accumulator.name,
                   to_string(accumulator.identity->dtype), role, to_string(value->dtype));
}

/// Checks that `expr` is arithmetic on `operands` and constants.
void verify_closed(const Expr& expr, const std::vector<Expr>& operands) {
  for_each_node(expr, [&](const Expr& node) {
    verify_operation(node);
    if (node->op == Op::variable || node->op == Op::checked ||
        (node->op == Op::load && std::ranges::count(operands, node) == 0)) {
      throw InputError("a combiner can use only its accumulators, not {}", to_text(node));
    }
  });
}

void verify_tuple(const Stage& stage) {
  constexpr size_t most_accumulators = 16;
  const std::vector<Accumulator>& accumulators = stage.tuple.accumulators;
  if (stage.kind != Stage::Kind::reduce) throw InputError("only a reduction has accumulators");
  if (accumulators.empty() || accumulators.size() > most_accumulators)
    throw InputError("a reduction has 1 to {} accumulators", most_accumulators);
  if (stage.value != tuple_value(stage.tuple, stage.value->args) ||
      stage.value->args.size() != accumulators.size()) {
    throw InputError("the value must be a tuple with a term for each accumulator");
  }
  Names names;
  std::vector<Expr> merging;
  std::vector<Expr> ending;
  for (size_t n = 0; n < accumulators.size(); ++n) {
    const Accumulator& each = accumulators[n];
    verify_name(each.name);
    if (!names.insert(each.name).second)
      throw InputError("two accumulators are called '{}'", each.name);
    if (each.identity->op != Op::constant)
      throw InputError("the accumulator '{}' must start from a number", each.name);
    verify_type("term", stage.value[n], each);
    verify_type("merged value", each.merged, each);
    merging.insert(merging.end(), {in_first(each), in_second(each)});
    ending.push_back(finished(each));
  }
  for (const Accumulator& each : accumulators) verify_closed(each.merged, merging);
  verify_closed(stage.tuple.result, ending);
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) {
    const std::vector<std::string> sizes = sizes_of(kernel);
    sizes_.insert(sizes.begin(), sizes.end());
  }

  void define(const std::string& tensor, const TensorType& type) {
    verify_name(tensor);
    require_within_limits(type);
    for (const Expr& extent : type.shape) verify_extent(extent);
    if (!tensors_.emplace(tensor, type).second) throw InputError("'{}' is defined twice", tensor);
  }

  void verify_stage(const Stage& stage) {
    const Names outer = verify_axes(stage.axes);
    const Names inner = verify_axes(stage.inner_axes);
    TensorType terms{DType::u8, {}};
    for (const Axis& axis : stage.inner_axes) terms.shape.push_back(axis.extent);
    require_within_limits(terms);
    const bool is_scatter = stage.kind == Stage::Kind::scatter;
    for (const std::string& axis : inner) {
      if (outer.contains(axis)) throw InputError("two axes are called '{}'", axis);
    }
    if (stage.kind != Stage::Kind::reduce && !is_scatter && !inner.empty()) {
      throw InputError("only a reduction or a scatter has inner axes");
    }
    if (stage.kind == Stage::Kind::scan && stage.scan_axis >= stage.axes.size()) {
      throw InputError("there is no axis {} to scan along", stage.scan_axis);
    }
    if (stage.kind != Stage::Kind::map) verify_combiner(stage);
    const bool is_tuple = stage.combiner == Combiner::tuple;
    if (is_tuple) verify_tuple(stage);
    for (const Expr& term : is_tuple ? stage.value->args : Tuple{stage.value})
      verify_expr(term, is_scatter ? inner : Names());
    if (is_scatter) verify_scatter(stage, outer);
    define(stage.name, stage.type());
  }

 private:
  static void verify_extent(const Expr& extent) {
    if (extent->dtype != DType::i64 || extent.as_integer().value_or(0) < 0 ||
        !loads_of(extent).empty()) {
      throw InputError("{} cannot be an extent", to_text(extent));
    }
  }

  static void verify_combiner(const Stage& stage) {
    const bool is_arithmetic = stage.combiner == Combiner::sum || stage.combiner == Combiner::prod;
    if (stage.combiner == Combiner::replace && stage.kind != Stage::Kind::scatter) {
      throw InputError("only a scatter can replace");
    }
    if (is_arithmetic && stage.value->dtype == DType::boolean) {
      throw InputError("{} does not take bool; convert it first", to_string(stage.combiner));
    }
  }

  Names verify_axes(const std::vector<Axis>& axes) const {
    Names names;
    for (const Axis& axis : axes) {
      verify_name(axis.name);
      verify_extent(axis.extent);
      if (sizes_.contains(axis.name)) throw InputError("'{}' is an axis and a size", axis.name);
      if (!names.insert(axis.name).second) throw InputError("two axes are called '{}'", axis.name);
    }
    return names;
  }

  void verify_scatter(const Stage& stage, const Names& out_of_scope) const {
    if (stage.positions.size() != stage.axes.size()) {
      throw InputError("{} positions for {} axes", stage.positions.size(), stage.axes.size());
    }
    for (const Expr& position : stage.positions) {
      if (position->dtype != DType::i64) throw InputError("a position must be i64");
      verify_expr(position, out_of_scope);
    }
    if (stage.update->dtype != stage.value->dtype) {
      throw InputError("the update is {}, but the value is {}", to_string(stage.update->dtype),
                       to_string(stage.value->dtype));
    }
    verify_expr(stage.update, out_of_scope);
  }

  void verify_expr(const Expr& expr, const Names& out_of_scope) const {
    for_each_node(expr, [&](const Expr& node) {
      verify_operation(node);
      if (node->op == Op::variable && out_of_scope.contains(node->name)) {
        throw InputError("the axis '{}' is not in scope", node->name);
      }
      if (node->op != Op::load) return;
      const auto found = tensors_.find(node->name);
      if (found == tensors_.end())
        throw InputError("'{}' is no input or earlier stage", node->name);
      if (found->second.dtype != node->dtype || found->second.shape.size() != node->args.size()) {
        throw InputError("{}, of type {}, is no element of {}", to_text(node),
                         to_string(node->dtype), to_text(found->second));
      }
    });
  }

  Names sizes_;
  std::map<std::string, TensorType> tensors_;
};

}  // namespace

void verify(const Kernel& kernel) {
  std::string context = fmt::format("kernel '{}'", kernel.name);
  try {
    verify_name(kernel.name);
    Verifier verifier(kernel);
    for (const Input& input : kernel.inputs) verifier.define(input.name, input.type);
    Names outputs;
    for (const std::string& output : kernel.outputs) {
      if (kernel.find_stage(output) == nullptr || !outputs.insert(output).second) {
        throw InputError("the output '{}' is not a stage of its own", output);
      }
    }
    for (const Stage& stage : kernel.stages) {
      context = fmt::format("kernel '{}', stage '{}'", kernel.name, stage.name);
      verifier.verify_stage(stage);
    }
  } catch (const InputError& error) {
    throw InputError("{}: {}", context, error.what());
  }
}

}  // namespace hone
