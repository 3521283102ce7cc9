#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/kernel/expr.h"
#include "compiler/kernel/interpret.h"
#include "runtime/base/tensor.h"

namespace hone {

/// The interpreter's value of any type. Floats are `f64`; the rest are as `wrap_to` gives them.
union Scalar {
  double real;
  int64_t integer;
};

/// A binary operation on operands of type `dtype`, with floats left unrounded.
Scalar evaluate_binary(Op op, DType dtype, Scalar a, Scalar b);

/// Likewise for a `cast`, a `bitcast`, a `dot4`, or any unary or binary operation.
Scalar evaluate_operation(const Expr& operation, Scalar first, Scalar last);

Scalar get(const Tensor& tensor, int64_t index);
void set(const Tensor& tensor, int64_t index, Scalar value);

/// Runs a procedure, with the first value of each tunable, on the kernel's tensors. Throws
/// `InputError` for an index out of range, a barrier or a function of vector_expr.h.
void run_procedure(const Procedure& procedure, std::map<std::string, Tensor> tensors,
                   const Bindings& sizes, Precision precision);

/// Evaluates one expression at a batch of points at once, which spreads the cost of dispatch.
///
/// Both arms of a select are evaluated. An access out of range only marks its value as faulty, and
/// the mark follows the value, so that it counts exactly when the value does.
class Evaluator {
 public:
  static constexpr size_t batch = 256;

  /// A float tensor may be wider than the type it is loaded as.
  Evaluator(const Expr& expr, const std::map<std::string, Tensor>& tensors, Precision precision);

  /// The values at up to `batch` points. `variables` holds each variable's value at each point.
  /// Throws as `interpret` does.
  const std::vector<Scalar>& evaluate(const std::map<std::string, std::vector<int64_t>>& variables,
                                      size_t count);

 private:
  struct Step {
    Expr expr;
    std::vector<size_t> operands;
    const Tensor* tensor = nullptr;
    std::vector<Scalar> values;
    /// For each point, the step whose fault spoils it, if any. Empty when none is spoiled.
    std::vector<const Step*> faults;
  };

  size_t add_step(const Expr& expr, const std::map<std::string, Tensor>& tensors,
                  std::unordered_map<Expr, size_t, ExprHash>& known);
  void inherit_faults(Step& step, size_t count);
  static void mark_fault(Step& step, size_t point, size_t count);
  void compute(Step& step, size_t count);
  void compute_load(Step& step, size_t count);

  Precision precision_;
  std::vector<Step> steps_;
};

}  // namespace hone
