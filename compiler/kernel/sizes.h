#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/base/tensor.h"

/// Where expressions and symbolic shapes meet actual tensors.
namespace hone {

TensorType type_of(const Tensor& tensor);

/// An element as a constant expression, and back.
Expr element_of(const Tensor& tensor, int64_t index);
void set_element(const Tensor& tensor, int64_t index, const Expr& constant);

/// The value of an integer or boolean expression of sizes. Throws `InputError` for an unbound one.
int64_t evaluate_size(const Expr& expr, const Bindings& sizes);
std::vector<int64_t> evaluate_shape(const Shape& shape, const Bindings& sizes);

/// Substitutes and simplifies.
TensorType bind_sizes(const TensorType& type, const Bindings& sizes);

/// Binds each size that stands alone in `pattern`, and is not bound yet, to the extent in `actual`.
void bind_lone_sizes(const Shape& pattern, const Shape& actual, Bindings& sizes);

/// Binds lone sizes from the tensors, then throws `InputError` unless each has its type. `what`
/// names one of them, as in "input".
void match_tensors(const std::vector<TensorType>& types, const std::vector<Tensor>& tensors,
                   const std::string& what, Bindings& sizes);

}  // namespace hone
