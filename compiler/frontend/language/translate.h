#pragma once

#include <map>
#include <optional>
#include <string>

#include "compiler/frontend/builder.h"
#include "compiler/frontend/language/scope.h"
#include "compiler/kernel/syntax/syntax.h"

namespace hone::language {

/// Turns the expressions of a function into nodes.
struct Translator {
  const Tokens& tokens;
  const std::map<std::string, Kernel>& kernels;
  Indices indices;
  const Scope& scope;
  FunctionBuilder& builder;

  /// `declared` is the type written for it, if any. It gives numbers their type, and the built-in
  /// calls their results.
  Item translate(const Syntax& syntax, const Item* declared = nullptr) const;

  Value translate_value(const Syntax& syntax, const Item* declared = nullptr) const;

  /// The values of a call's arguments from `first` on, with tuples spread out and attributes left
  /// out. Numbers take the types of `parameters`.
  std::vector<Value> arguments(const Syntax& call, size_t first = 0,
                               const std::vector<Value>& parameters = {}) const;

  ops::Attributes attributes(const Syntax& call) const;

  /// The callee as a closure, with `args` bound after what it captures.
  Item close(const Callee& callee, const std::vector<Value>& args) const;
};

/// Translates a call of one of the names in graph/builtins.h.
Item translate_builtin(const Translator& translator, const Syntax& call, const Item* declared);

}  // namespace hone::language
