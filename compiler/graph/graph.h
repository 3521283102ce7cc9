#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/tensor.h"

namespace hone {

/// A tensor in a function. Its name is any text, and is defined once in that function.
struct Value {
  std::string name;
  TensorType type;

  bool operator==(const Value&) const = default;
};

struct Constant {
  Tensor tensor;
};

/// Calls a kernel whose shapes are written in the function's own symbolic sizes. Arguments and
/// results match its inputs and outputs in order and in type.
struct KernelCall {
  Kernel kernel;
};

/// The argument's elements under the result's shape. It never copies.
struct Reshape {};

/// There is no operator node: an operator is a function in ops/ that returns a kernel.
using Operation = std::variant<Constant, KernelCall, Reshape>;

struct Node {
  Operation operation;
  std::vector<std::string> args;
  std::vector<Value> results;
};

/// Nodes in an order in which they can run.
struct Block {
  std::vector<Node> nodes;
  std::vector<std::string> results;
};

struct Function {
  std::string name;
  std::vector<Value> parameters;
  Block body;
  std::vector<std::string> result_names;  ///< What users call `body.results`; passes keep them.
};

/// Runs from the function called "main".
struct Program {
  std::vector<Function> functions;
};

}  // namespace hone
