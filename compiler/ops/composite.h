#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ops/convolution.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/emitter.h"
#include "compiler/ops/reduction.h"

/// Operators that take more than one node, and shorthands for emitting the commonest kernels.
namespace hone::ops {

Value apply(Emitter& graph, std::string name, const std::vector<Value>& args,
            const Formula& formula);
/// A tensor of `shape`, each element from its index and any elements of `args`.
using Gathering = std::function<Expr(const std::vector<Operand>& args, const Index& index)>;
Value compute(Emitter& graph, std::string name, const std::vector<Value>& args, const Shape& shape,
              const Gathering& element);

Value apply(Emitter& graph, Op op, const Value& a, const Value& b);
Value convert(Emitter& graph, const Value& x, DType dtype);
Value flatten(Emitter& graph, const Value& x);
Value permute(Emitter& graph, const Value& x, const std::vector<size_t>& order);

/// Moves one axis, and keeps the others in order.
Value move_axis(Emitter& graph, const Value& x, size_t from, size_t to);

Value take(Emitter& graph, const Value& x, const Value& indices, size_t axis = 0);

/// Reshapes x to `split`, permutes that, and reshapes the result to `merged`.
Value shuffle_axes(Emitter& graph, const Value& x, const Shape& split,
                   const std::vector<size_t>& order, const Shape& merged);

/// These two take any number of operands. Many are taken a few at a time, since both compiling a
/// kernel and running a concatenation cost more for each operand when there are more of them.
Value concatenate(Emitter& graph, std::vector<Value> parts, size_t axis);
Value combine_all(Emitter& graph, const std::string& name, const std::vector<Value>& args,
                  Combiner combiner, bool averages);

/// `args` are x, w and optionally a bias, which sets `options.bias`.
Value convolve(Emitter& graph, const std::vector<Value>& args, Convolution options);

/// The axes may be known only at run time.
Value reduce(Emitter& graph, Reduction reduction, const Value& x, const std::vector<Expr>& axes,
             bool keep_dims);

/// Python's slices along `axes`. Any of the lists may be known only at run time.
Value strided_slice(Emitter& graph, const Value& x, const std::vector<Expr>& begins,
                    const std::vector<Expr>& ends, const std::vector<Expr>& steps,
                    const std::vector<Expr>& axes);

/// Consecutive parts of the given extents, which must add up to that of `axis`.
std::vector<Value> split(Emitter& graph, const Value& x, size_t axis,
                         const std::vector<Expr>& extents);

/// The row-major places of the elements that are not zero, as `i64[count]`.
Value nonzero_positions(Emitter& graph, const Value& x);

/// Darknet's `reorg` layer: [n, c, h, w] to [n, c * stride^2, h / stride, w / stride].
Value reorg(Emitter& graph, const Value& x, int64_t stride);

struct Region {
  int64_t anchors = 1;
  int64_t classes = 1;
  int64_t coordinates = 4;
  bool softmax = true;  ///< Over the classes. Without it each has a logistic of its own.
};

/// Darknet's `region` layer at inference: the logistic of each box's x, y and objectness, and
/// the probabilities of its classes.
Value region(Emitter& graph, const Value& x, const Region& options);

/// 0, 1, and so on up to `count` - 1.
std::vector<Expr> first_axes(size_t count);

}  // namespace hone::ops
