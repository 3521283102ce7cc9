#include "compiler/frontend/onnx/input_sizes.h"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/kernel/simplify.h"
#include "compiler/kernel/spelling.h"

namespace hone::onnx {
namespace {

std::string as_identifier(const std::string& text) {
  if (is_identifier(text)) return text;
  const std::string name = c_name(text);
  return is_identifier(name) ? name : "dim_" + name;
}

bool is_anonymous(const std::string& name) {
  return name.empty() || name == "?" || name == "None" || name == "-1";
}

bool holds_with(const Expr& condition, const Bindings& sizes) {
  return simplify(substitute(condition, sizes)).as_integer() == 1;
}

}  // namespace

InputSizes::InputSizes(const std::vector<GraphInput>& inputs, NameSupply& names) {
  std::map<std::string, std::string> first_called;
  std::vector<Expr*> repeats;
  const auto new_size = [&](const std::string& wanted) {
    const std::string name = names.fresh(as_identifier(wanted));
    positions_.emplace(name, positions_.size());
    return variable(name);
  };
  for (const GraphInput& input : inputs) {
    const auto* declared = std::get_if<InputType>(&input.type);
    if (declared == nullptr) continue;
    TensorType& type = types_[input.name] = {declared->dtype, Shape(declared->shape.size())};
    for (size_t d = 0; d < type.shape.size(); ++d) {
      Expr& extent = type.shape[d];
      const auto* name = std::get_if<std::string>(&declared->shape[d]);
      if (name == nullptr) {
        extent = std::get<int64_t>(declared->shape[d]);
      } else if (is_anonymous(*name)) {
        extent = new_size(fmt::format("{}_{}", input.name, d));
      } else if (first_called.contains(*name) && input.has_initializer) {
        extent = new_size(fmt::format("{}_{}", input.name, d));  // Its default has its own extent.
      } else if (first_called.contains(*name)) {
        extent = variable(first_called[*name]);
        repeats.push_back(&extent);
      } else {
        extent = new_size(*name);
        first_called[*name] = extent->name;
      }
    }
  }
  // These are named last, so that they take no name that users write.
  for (Expr* extent : repeats) {
    const std::string first = (*extent)->name;
    *extent = new_size(first);
    namesakes_[(*extent)->name] = first;
  }
}

TensorType InputSizes::like(const InputType& declared,
                            const std::function<Expr()>& new_size) const {
  TensorType type{declared.dtype};
  for (const Dimension& dimension : declared.shape) {
    const auto* name = std::get_if<std::string>(&dimension);
    type.shape.push_back(name == nullptr                  ? Expr(std::get<int64_t>(dimension))
                         : contains(as_identifier(*name)) ? variable(as_identifier(*name))
                                                          : new_size());
  }
  return type;
}

TensorType InputSizes::merged(TensorType type) const {
  Bindings firsts;
  for (const auto& [size, first] : namesakes_) firsts[size] = variable(first);
  for (Expr& extent : type.shape) extent = simplify(substitute(extent, firsts));
  return type;
}

Bindings InputSizes::merge_namesakes_in(const Expr& expr) const {
  std::map<size_t, std::string> sizes;
  for (const std::string& name : variables_of(expr)) {
    if (positions_.contains(name)) sizes[positions_.at(name)] = name;
  }
  Renaming earliest;
  Bindings merged;
  for (const auto& [position, size] : sizes) {
    std::string family = size;
    rename(family, namesakes_);
    const auto [entry, is_first] = earliest.try_emplace(family, size);
    if (!is_first) merged[size] = variable(entry->second);
  }
  return merged;
}

Bindings InputSizes::related_by(const Expr& condition) const {
  Bindings related;
  for_each_node(condition, [&](const Expr& node) {
    if (node->op != Op::equal || node[0]->dtype != DType::i64) return;
    const Bindings merged = merge_namesakes_in(node);
    if (merged.empty() || !holds_with(node, merged)) return;
    Bindings needed = merged;
    for (const auto& [size, earlier] : merged) {
      needed.erase(size);
      if (!holds_with(node, needed)) needed[size] = earlier;
    }
    // Of several, none need be equal: n * m is also m * n.
    if (needed.size() == 1) related.merge(needed);
  });
  return related;
}

}  // namespace hone::onnx
