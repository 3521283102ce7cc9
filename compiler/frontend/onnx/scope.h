#pragma once

#include <map>
#include <string>
#include <variant>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/frontend/onnx/unrounded.h"
#include "compiler/graph/graph.h"
#include "runtime/base/error.h"

namespace hone::onnx {

/// Why a value cannot be computed, with the place. It takes the value's place in its scope and is
/// thrown at each reader, so it stops only what needs the value.
struct Refusal : InputError {
  enum class Cause : uint8_t { other, missing_operator, shape_mismatch };
  using InputError::InputError;

  Cause cause = Cause::other;
};

/// An optional input that the call of a function leaves out.
struct LeftOut {};

using Meaning = std::variant<LeftOut, Value, Refusal>;

/// What names mean in one graph or function body.
struct Scope {
  const Graph* graph = nullptr;
  const Graph* branch = nullptr;  ///< The innermost around it, or else the model's graph.
  const Scope* outer = nullptr;
  int64_t opset = 0;
  const Attributes* arguments = nullptr;  ///< Of the function being inlined.
  std::string context;                    ///< The nodes that it lies within, for messages.
  std::vector<Value> turns;               ///< The numbers of those of the loops around it.
  std::map<std::string, Meaning> values;
  std::map<std::string, Rounding> roundings;  ///< Of its nodes' results.
  std::map<std::string, Expr> answers;        ///< See `NodeImport::once`.

  /// Throws `InputError` for a name that has no meaning yet.
  Meaning find(const std::string& name) const;

  /// The node with the function's arguments for its references to them. A reference to an attribute
  /// that the caller left out is left out too.
  Node with_arguments(Node node) const;
};

}  // namespace hone::onnx
