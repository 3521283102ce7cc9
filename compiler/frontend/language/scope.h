#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/kernel/syntax/syntax.h"

namespace hone::language {

/// A value or a tuple; also a declared type, whose values have no names. The graph has no tuples,
/// so they end here: only the values inside them become arguments and results.
struct Item {
  std::optional<Value> value;
  std::vector<Item> members;  ///< Of a tuple. A closure's one member is the form of its result.

  std::vector<Value> values() const;

  /// An item of the same form that holds `values`.
  Item with_values(const std::vector<Value>& values) const;

  /// Whether both group their values alike. A tuple with no tuple inside it fits any grouping.
  bool is_grouped_like(const Item& other) const;

  /// The value itself if there is one, and else a tuple.
  static Item of(const std::vector<Value>& values);
};

/// A function that can be called by name.
struct Callee {
  std::string function;
  std::vector<Value> captured;    ///< Passed before the caller's own arguments.
  std::vector<Value> parameters;  ///< The captured ones too.
  std::optional<Item> result;     ///< Unless declared, unknown until the body has been read.
};

/// What names mean at a point of a function. Inner scopes are copies.
struct Scope {
  std::map<std::string, Item> items;
  std::map<std::string, Callee> functions;
  Bindings sizes;

  /// Parses a tensor type, a tuple of types, or `fn(types) -> type`. Members may have labels, which
  /// become their values' names. Sizes that are not in scope stay as they are.
  Item parse_type(Tokens& tokens) const;

  /// An expression of numbers and the sizes in scope.
  Expr size_expression(const Tokens& tokens, const Syntax& syntax,
                       std::optional<DType> expected = std::nullopt) const;

  /// Whether `size_expression` applies.
  bool is_size_expression(const Syntax& syntax) const;

  /// Makes each new size that stands alone in `declared` a name for the extent in `actual`.
  void name_sizes(const Value& declared, const Value& actual);

  /// Throws `InputError` if `name` is a size.
  void define(const std::string& name, Item item);
};

}  // namespace hone::language
