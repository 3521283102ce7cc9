#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/base/source_node.h"
#include "runtime/base/tensor.h"

/// Programs as graphs of kernel calls.
///
/// A scalar is a tensor of rank 0. A tuple is several values side by side: nodes and functions have
/// any number of results.
///
/// Symbolic sizes belong to a function. One is bound by `BindSize`, or where it first stands alone
/// as an extent of a parameter, or of a result of `If`, `Repeat`, `Call`, `CallClosure`,
/// `NonMaxSuppression` or a `HostCall` that returns. The other extents in those places are checked
/// at run time.
namespace hone {

struct Value;

/// The type of a closure, in the sizes of the function that holds it. Its values have no names.
struct Signature {
  std::vector<Value> parameters;
  std::vector<Value> results;
};

/// A tensor or a closure. Its name is any text, and is defined once in its function, branches
/// included.
struct Value {
  std::string name;
  TensorType type;
  std::optional<Signature> signature;  ///< Only a closure has one, and its `type` means nothing.
  /// On a kernel's `f32` result: the 16-bit type that the model gives this tensor. A pass may round
  /// it to that, for all its readers.
  std::optional<DType> declared;
};

bool operator==(const Value& a, const Value& b);

/// The value without its first axis. Throws `InputError` if it has none.
Value row_of(Value value);

struct Node;

/// Nodes in an order in which they can run. Results may repeat, and may be any value in scope.
struct Block {
  std::vector<Node> nodes;
  std::vector<std::string> results;
};

struct Constant {
  Tensor tensor;
};

/// Calls a kernel whose shapes are written in the function's own symbolic sizes. Arguments and
/// results match its inputs and outputs in order and in type.
struct KernelCall {
  Kernel kernel;
};

/// The argument's elements under the result's shape. It never copies. Symbolic element counts that
/// turn out to differ fail the call.
struct Reshape {};

/// Binds `size` to the one element of its `i64` argument; a negative one fails the call. It has no
/// results. A shape that depends on data is a kernel that counts, this, and a kernel that fills.
struct BindSize {
  std::string size;
};

/// Fails the call with `message` unless `condition`, a `bool` expression of symbolic sizes, holds.
/// It has no arguments and no results.
struct Require {
  Expr condition;
  std::string message;
};

/// Runs one branch, chosen by the one element of its `bool` argument, and gives that branch's
/// results. Branches see the values and sizes around them; what they define stays inside.
struct If {
  Block then_branch;
  Block else_branch;
};

/// Runs `body` `turns` times. Like a branch, the body sees the values and sizes around it. Its own
/// sizes, those of its parameters included, are bound anew in each turn.
///
/// The first `carried` parameters start as their arguments, and go on as the body's first results.
/// Each other parameter is one row of its argument, the first row in the first turn. The node gives
/// the last carried values, and then each further result of the body, with a row for each turn.
struct Repeat {
  Expr turns;
  std::vector<Value> parameters;  ///< One for each argument.
  size_t carried = 0;
  /// The first carried value is a `bool` of one element. No turn starts once it is false.
  bool is_conditional = false;
  Block body;
};

/// Calls a function of the program, which may be the caller itself.
struct Call {
  std::string function;
  /// Only within `optimize`: the call stands for a kernel, whose sizes have these values.
  std::optional<std::vector<Expr>> kernel_sizes;
};

/// Gives `function` with its first parameters bound to the arguments. A nested function is a
/// function of the program whose first parameters are what it captures.
struct Closure {
  std::string function;
};

/// Calls its first argument, a closure, with the others.
struct CallClosure {};

/// Calls the function that the host registered as `name`. Such calls are never dropped, merged or
/// reordered. A debug call is one with no results.
struct HostCall {
  std::string name;
  bool fills_results = false;  ///< The results are allocated for it, rather than returned by it.
};

/// Sorts its argument along `axis`, keeping ties in order, with NaN above every number. The results
/// are the sorted values and the `i64` places they came from. Their extent along `axis` may be less
/// than the argument's, which keeps the first so many: top-k. A greater one fails the call.
struct Sort {
  size_t axis = 0;
  bool descending = false;
};

/// ONNX's NonMaxSuppression. Takes boxes `f32[batch, n, 4]`, scores `f32[batch, classes, n]` and
/// three scalars: the most boxes to keep of a class (`i64`), the overlap above which a box is
/// dropped, and the score that a box must exceed (both `f32`). Gives `i64[count, 3]`, rows of
/// (batch, class, box), and binds `count`.
struct NonMaxSuppression {
  bool centered = false;  ///< Boxes are (x, y, width, height) about a centre, not (y1, x1, y2, x2).
};

/// There is no operator node: an operator is a function in ops/ that returns a kernel.
using Operation = std::variant<Constant, KernelCall, Reshape, BindSize, Require, If, Repeat, Call,
                               Closure, CallClosure, HostCall, Sort, NonMaxSuppression>;

struct Node {
  Operation operation;
  std::vector<std::string> args;
  std::vector<Value> results;
  /// For people only. A front end sets them and `optimize` keeps them true, so a pass ignores them.
  SourceNodes sources;
};

struct Function {
  std::string name;
  std::vector<Value> parameters;
  Block body;
  std::vector<std::string> result_names;  ///< What users call `body.results`; passes keep them.

  /// For a size of the parameters that users know by another's name, that name. The two may differ
  /// in a call, but are tuned at one value.
  std::map<std::string, std::string> namesakes;

  /// The values of the last parameters, by name, for a call from outside that leaves them out.
  std::map<std::string, Tensor> defaults;
};

/// Runs from the function called "main", which takes and gives only tensors.
struct Program {
  std::vector<Function> functions;
};

}  // namespace hone
