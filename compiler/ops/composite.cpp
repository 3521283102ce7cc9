#include "compiler/ops/composite.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "compiler/ops/formulas.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/movement.h"
#include "compiler/ops/normalization.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

/// An operator of more operands than this becomes kernels of `operands_at_a_time`.
constexpr size_t most_operands = 16;
constexpr size_t operands_at_a_time = 8;

std::vector<Value> batch_from(const std::vector<Value>& values, size_t first) {
  const auto batch = std::span(values).subspan(first);
  return {batch.begin(),
          batch.begin() + std::min<std::ptrdiff_t>(std::ssize(batch), operands_at_a_time)};
}

/// Gives a long extent a size of its own, so that the sum of several such stays short.
Value with_short_extent(Emitter& graph, const Value& x, size_t axis) {
  constexpr int most_operations = 4;
  const Expr& extent = x.type.shape[axis];
  if (extent->operations <= most_operations) return x;
  const Expr size = graph.new_size();
  graph.add(BindSize{size->name}, {graph.call(full({}, extent), {})}, {});
  return graph.reshape(x, with(x.type.shape, axis, size));
}

/// Compares each symbolic extent with the first along its axis. The kernels would compare it only
/// with what all before it broadcast to, which says nothing once that is a size of its own.
void require_broadcast(Emitter& graph, const std::vector<Value>& args) {
  std::map<size_t, Expr> firsts;
  for (const Value& arg : args) {
    const Shape& shape = arg.type.shape;
    for (size_t d = 0; d < shape.size(); ++d) {
      if (shape[d].as_integer()) continue;
      const Expr& first = firsts.try_emplace(shape.size() - d, shape[d]).first->second;
      graph.require(equal(shape[d], first) | equal(shape[d], 1) | equal(first, 1),
                    fmt::format("the extents {} do not broadcast", describe({first, shape[d]})));
    }
  }
}

}  // namespace

Value apply(Emitter& graph, std::string name, const std::vector<Value>& args,
            const Formula& formula) {
  return graph.call(elementwise(std::move(name), types_of(args), formula), args);
}

Value compute(Emitter& graph, std::string name, const std::vector<Value>& args, const Shape& shape,
              const Gathering& element) {
  KernelBuilder k(std::move(name));
  std::vector<Operand> inputs;
  for (const Value& arg : args)
    inputs.push_back(k.input(fmt::format("x{}", inputs.size()), arg.type));
  return graph.call(
      k.finish({k.map("y", shape, [&](const Index& i) { return element(inputs, i); })}), args);
}

Value apply(Emitter& graph, Op op, const Value& a, const Value& b) {
  return apply(graph, std::string(to_string(op)), {a, b},
               [&](const std::vector<Expr>& x) { return binary(op, x[0], x[1]); });
}

Value convert(Emitter& graph, const Value& x, DType dtype) {
  if (x.type.dtype == dtype) return x;
  return apply(graph, "cast", {x}, [&](const std::vector<Expr>& e) { return cast(dtype, e[0]); });
}

Value flatten(Emitter& graph, const Value& x) {
  return graph.reshape(x, {element_count(x.type.shape)});
}

Value permute(Emitter& graph, const Value& x, const std::vector<size_t>& order) {
  if (order == axes_from(0, x.type.shape.size())) return x;
  return graph.call(permute(x.type, order), {x});
}

Value move_axis(Emitter& graph, const Value& x, size_t from, size_t to) {
  std::vector<size_t> order = axes_from(0, x.type.shape.size());
  std::erase(order, from);
  order.insert(order.begin() + static_cast<ptrdiff_t>(to), from);
  return permute(graph, x, order);
}

Value take(Emitter& graph, const Value& x, const Value& indices, size_t axis) {
  return graph.call(take(x.type, indices.type, axis), {x, indices});
}

Value shuffle_axes(Emitter& graph, const Value& x, const Shape& split,
                   const std::vector<size_t>& order, const Shape& merged) {
  return graph.reshape(permute(graph, graph.reshape(x, split), order), merged);
}

Value concatenate(Emitter& graph, std::vector<Value> parts, size_t axis) {
  while (parts.size() > most_operands) {
    std::vector<Value> longer;
    for (size_t first = 0; first < parts.size(); first += operands_at_a_time) {
      const std::vector<Value> batch = batch_from(parts, first);
      require_rank("each part", batch[0].type, parts[0].type.shape.size());
      longer.push_back(with_short_extent(graph, concatenate(graph, batch, axis), axis));
    }
    parts = std::move(longer);
  }
  return graph.call(concat(types_of(parts), axis), parts);
}

Value combine_all(Emitter& graph, const std::string& name, const std::vector<Value>& args,
                  Combiner combiner, bool averages) {
  const DType dtype = args.at(0).type.dtype;
  const auto total_of = [&](const Index& x) {
    Expr total = widen(x[0]);
    for (const Expr& next : from(x, 1)) {
      if (next->dtype != dtype)
        throw InputError("the operands are {} and {}", to_string(dtype), to_string(next->dtype));
      total = combine(combiner, total, widen(next));
    }
    return total;
  };
  if (args.size() > most_operands) require_broadcast(graph, args);
  // What is carried from one kernel to the next is not rounded.
  std::vector<Value> last{args[0]};
  size_t done = 1;
  for (; args.size() - done >= most_operands; done += operands_at_a_time) {
    std::ranges::copy(batch_from(args, done), std::back_inserter(last));
    last = {apply(graph, name, last, total_of)};
  }
  last.insert(last.end(), args.begin() + static_cast<std::ptrdiff_t>(done), args.end());
  return apply(graph, name, last, [&](const Index& x) {
    const Expr total = total_of(x);
    return cast(dtype, averages ? total / static_cast<double>(args.size()) : total);
  });
}

Value convolve(Emitter& graph, const std::vector<Value>& args, Convolution options) {
  if (args.size() > 2) options.bias = args[2].type;
  ReshapedKernel result = convolution(args[0].type, args[1].type, options);
  return graph.reshape(graph.call(std::move(result.kernel), args), result.shape);
}

Value reduce(Emitter& graph, Reduction reduction, const Value& x, const std::vector<Expr>& axes,
             bool keep_dims) {
  const Shape& shape = x.type.shape;
  const bool squeezes_after = !keep_dims && !static_shape(axes);
  const Rows rows(shape, axis_flags(axes, shape.size()), keep_dims || squeezes_after);
  const Value result = graph.call(reduce(reduction, x.type, rows), {x});
  return squeezes_after ? graph.reshape(result, squeezed(result.type.shape, axes)) : result;
}

Value strided_slice(Emitter& graph, const Value& x, const std::vector<Expr>& begins,
                    const std::vector<Expr>& ends, const std::vector<Expr>& steps,
                    const std::vector<Expr>& axes) {
  const Shape& shape = x.type.shape;
  const std::vector<Expr> begin = spread(begins, axes, Index(shape.size(), 0));
  const std::vector<Expr> end = spread(ends, axes, shape);
  const std::vector<Expr> step = spread(steps, axes, Index(shape.size(), 1));
  std::vector<Stride> strides;
  bool is_whole = true;
  for (size_t d = 0; d < shape.size(); ++d) {
    strides.push_back(slice_of(shape[d], begin[d], end[d], step[d]));
    graph.require(not_equal(step[d], 0), "the step of a slice is 0");
    is_whole = is_whole && step[d] == 1 && strides[d].count == shape[d];
  }
  return is_whole ? x : graph.call(slice(x.type, strides), {x});
}

std::vector<Value> split(Emitter& graph, const Value& x, size_t axis,
                         const std::vector<Expr>& extents) {
  std::vector<Expr> starts{0};
  for (const Expr& extent : extents) {
    const Expr size = graph.size(extent);
    graph.require(less_equal(0, size), fmt::format("axis {} of {} is too short for {} parts", axis,
                                                   describe(x.type.shape), extents.size()));
    starts.push_back(graph.size(starts.back() + size));
  }
  graph.require(
      equal(starts.back(), x.type.shape[axis]),
      fmt::format("the parts do not add up to axis {} of {}", axis, describe(x.type.shape)));
  std::vector<Value> parts;
  for (size_t n = 0; n < extents.size(); ++n) {
    parts.push_back(graph.call(narrow(x.type, axis, starts[n], extents[n]), {x}));
  }
  return parts;
}

Value nonzero_positions(Emitter& graph, const Value& x) {
  const Value count = graph.call(count_nonzero(x.type), {x});
  return graph.call(nonzero_positions(x.type, graph.size(graph.element(count))), {x});
}

Value reorg(Emitter& graph, const Value& x, int64_t stride) {
  require_rank("the input", x.type, 4);
  if (stride < 1 || stride > INT32_MAX) throw InputError("the stride cannot be {}", stride);
  const Shape& s = x.type.shape;
  const Expr area = stride * stride;
  graph.require(equal(s[1] % area, 0) & equal(s[2] % stride, 0) & equal(s[3] % stride, 0),
                fmt::format("the stride {} does not divide {}", stride, describe(s)));
  // Darknet reads the input's memory as [n, c / stride^2, h * stride, w * stride], moves that from
  // space to depth, and reads the outcome under the result's shape.
  return shuffle_axes(graph, x, {s[0], s[1] / area, s[2], stride, s[3], stride}, {0, 3, 5, 1, 2, 4},
                      {s[0], s[1] * area, s[2] / stride, s[3] / stride});
}

Value region(Emitter& graph, const Value& x, const Region& options) {
  require_rank("the input", x.type, 4);
  const Shape& s = x.type.shape;
  const Value boxes = graph.reshape(
      x, {s[0], options.anchors, options.coordinates + 1 + options.classes, s[2], s[3]});
  std::vector<Value> parts =
      split(graph, boxes, 2, {2, options.coordinates - 2, 1, options.classes});
  const auto logistic = [&](const Value& value) {
    return graph.call(activation("sigmoid", value.type, sigmoid), {value});
  };
  parts[0] = logistic(parts[0]);
  parts[2] = logistic(parts[2]);
  parts[3] =
      options.softmax ? graph.call(softmax(parts[3].type, {2}), {parts[3]}) : logistic(parts[3]);
  return graph.reshape(concatenate(graph, parts, 2), s);
}

std::vector<Expr> first_axes(size_t count) {
  std::vector<Expr> axes;
  while (axes.size() < count) axes.emplace_back(std::ssize(axes));
  return axes;
}

}  // namespace hone::ops
