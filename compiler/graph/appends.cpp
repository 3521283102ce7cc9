#include "compiler/graph/appends.h"

#include <algorithm>
#include <map>
#include <optional>

#include "compiler/graph/walk.h"
#include "compiler/kernel/simplify.h"

namespace hone {
namespace {

bool reads(const Expr& expr, const std::string& tensor) {
  return std::ranges::any_of(loads_of(expr),
                             [&](const Expr& each) { return each->name == tensor; });
}

/// The axis along which the map `stage` starts with all of `input`.
std::optional<size_t> axis_after(const Stage& stage, const Input& input) {
  const Shape& shape = input.type.shape;
  if (shape.size() != stage.axes.size()) return std::nullopt;
  std::optional<size_t> axis;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Expr place = variable(stage.axes[d].name);
    const Expr index = simplify(stage.value[1][d]);
    if (index != place && (shape[d] != 1 || index != 0)) return std::nullopt;
    if (shape[d] == stage.axes[d].extent) continue;
    if (axis || shape[d]->op != Op::variable ||
        simplify(stage.value[0]) != simplify(less(place, shape[d]))) {
      return std::nullopt;
    }
    axis = d;
  }
  return axis;
}

std::optional<Append> match_append(const Node& node, const Kernel& kernel) {
  if (kernel.outputs.size() != 1) return std::nullopt;
  const Stage& stage = *kernel.find_stage(kernel.outputs[0]);
  const Expr& value = stage.value;
  if (stage.kind != Stage::Kind::map || value->op != Op::select || value[1]->op != Op::load)
    return std::nullopt;
  const Input* input = kernel.find_input(value[1]->name);
  if (input == nullptr || kernel.procedure || reads(value[2], input->name)) return std::nullopt;
  for (const Stage& other : kernel.stages) {
    for (const Expr& expr : other.expressions()) {
      if (&other != &stage && reads(expr, input->name)) return std::nullopt;
    }
  }
  const std::optional<size_t> axis = axis_after(stage, *input);
  if (!axis) return std::nullopt;
  return Append{&node, static_cast<size_t>(input - kernel.inputs.data()), *axis};
}

/// Follows each result back to the calls that can give it.
class Tracer {
 public:
  explicit Tracer(const Function& function) : function_(function), values_(values_of(function)) {
    for_each_node(function.body, [&](const Node& node) {
      for (const Value& result : node.results) makers_.emplace(result.name, &node);
    });
  }

  void trace(const std::string& given, size_t result, std::vector<Append>& found) const {
    const std::string value = source_of(given);
    if (!makers_.contains(value)) return;
    const Node& node = *makers_.at(value);
    if (const auto* choice = std::get_if<If>(&node.operation)) {
      const auto i = std::ranges::find(node.results, value, &Value::name) - node.results.begin();
      trace(choice->then_branch.results[i], result, found);
      trace(choice->else_branch.results[i], result, found);
    }
    const auto* call = std::get_if<KernelCall>(&node.operation);
    std::optional<Append> append = call ? match_append(node, call->kernel) : std::nullopt;
    if (!append) return;
    const std::vector<Value>& parameters = function_.parameters;
    append->parameter =
        std::ranges::find(parameters, source_of(node.args[append->input]), &Value::name) -
        parameters.begin();
    append->result = result;
    if (append->parameter < parameters.size()) found.push_back(*append);
  }

 private:
  /// Looks behind the reshapes that only change the names of sizes.
  std::string source_of(const std::string& value) const {
    const auto maker = makers_.find(value);
    if (maker == makers_.end() || !std::holds_alternative<Reshape>(maker->second->operation))
      return value;
    const Value& source = values_.at(maker->second->args[0]);
    return are_namesakes(function_, source.type.shape, values_.at(value).type.shape)
               ? source_of(source.name)
               : value;
  }

  const Function& function_;
  std::map<std::string, Value> values_;
  std::map<std::string, const Node*> makers_;
};

}  // namespace

std::vector<Append> find_appends(const Function& function) {
  const Tracer tracer(function);
  std::vector<Append> found;
  for (size_t i = 0; i < function.body.results.size(); ++i)
    tracer.trace(function.body.results[i], i, found);
  return found;
}

bool are_namesakes(const Function& function, const Shape& first, const Shape& second) {
  Bindings merged;
  for (const auto& [size, namesake] : function.namesakes) merged.emplace(size, variable(namesake));
  const auto plain = [&](const Expr& extent) { return simplify(substitute(extent, merged)); };
  return std::ranges::equal(first, second, {}, plain, plain);
}

}  // namespace hone
