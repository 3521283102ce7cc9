#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/graph/graph.h"

/// The operators by name, as the text language and the C++ builder call them. docs/operators.md
/// lists their operands and attributes.
namespace hone::ops {

/// An integer, which may be symbolic (`true` and `false` are `bool` constants); a float; text, such
/// as a layout or the name of a type; or a list of integers.
using Attribute = std::variant<Expr, double, std::string, std::vector<Expr>>;
using Attributes = std::map<std::string, Attribute>;

/// Gives an identifier like `hint` that no value or symbolic size of the function has or will have.
using FreshName = std::function<std::string(const std::string& hint)>;

/// Nodes to append to a block, and the operator's results among their values and its arguments.
struct Expansion {
  std::vector<Node> nodes;
  std::vector<Value> results;
};

/// In alphabetical order.
std::vector<std::string> operator_names();

/// Throws `InputError` for an unknown operator or attribute, and for operands that do not fit.
Expansion expand_operator(std::string_view name, const std::vector<Value>& args,
                          const Attributes& attributes, const FreshName& fresh_name);

}  // namespace hone::ops
