#include "compiler/ops/indexing.h"

#include "compiler/kernel/simplify.h"
#include "compiler/kernel/text.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

Expr as_index(const Expr& loaded) {
  if (!is_integer(loaded->dtype)) {
    throw InputError("indices must be integers, not {}", to_string(loaded->dtype));
  }
  return cast(DType::i64, loaded);
}

Expr from_either_end(const Expr& index, const Expr& extent) {
  return select(less(index, 0), index + extent, index);
}

Expr position_along(const Expr& loaded, const Expr& extent) {
  return checked(from_either_end(as_index(loaded), extent), extent);
}

/// The element of x that element `i` of `indices` names along `axis`.
Index element_position(const Shape& x, const Operand& indices, size_t axis, const Index& i) {
  Index position = with(i, axis, position_along(indices(i), x[axis]));
  for (size_t d = 0; d < position.size(); ++d) {
    const std::optional<int64_t> fits = simplify(less_equal(indices.shape()[d], x[d])).as_integer();
    if (d == axis || fits == 1) continue;
    if (fits) {
      throw InputError("the indices {} exceed the data {}", describe(indices.shape()), describe(x));
    }
    position[d] = checked(position[d], x[d]);
  }
  return position;
}

/// How many coordinates each row of `indices` holds, of at most `most`.
size_t coordinate_count(const TensorType& indices, size_t most) {
  require_rank_at_least("the indices", indices, 1);
  const std::optional<int64_t> count = indices.shape.back().as_integer();
  if (!count || static_cast<size_t>(*count) > most) {
    throw InputError("the indices {} must end in an extent of at most {}", to_text(indices), most);
  }
  return static_cast<size_t>(*count);
}

Index coordinates_at(const Operand& indices, const Index& row, const Shape& extents) {
  Index position;
  for (const Expr& extent : extents) {
    position.push_back(position_along(indices(joined(row, {std::ssize(position)})), extent));
  }
  return position;
}

Expr one_if_nonzero(const Expr& x) { return cast(DType::i64, cast(DType::boolean, x)); }

}  // namespace

Kernel take(const TensorType& x, const TensorType& indices, size_t axis) {
  const size_t after = axis + indices.shape.size();
  const Shape shape =
      joined(joined(part(x.shape, 0, axis), indices.shape), from(x.shape, axis + 1));
  KernelBuilder k("take");
  const Operand in = k.input("x", x);
  const Operand index = k.input("indices", indices);
  return k.finish({k.map("y", shape, [&](const Index& i) {
    const Expr position = position_along(index(part(i, axis, after)), x.shape[axis]);
    return in(joined(joined(part(i, 0, axis), {position}), from(i, after)));
  })});
}

Kernel gather_elements(const TensorType& x, const TensorType& indices, size_t axis) {
  require_rank("the indices", indices, x.shape.size());
  KernelBuilder k("gather_elements");
  const Operand in = k.input("x", x);
  const Operand index = k.input("indices", indices);
  return k.finish({k.map("y", indices.shape, [&](const Index& i) {
    return in(element_position(x.shape, index, axis, i));
  })});
}

Kernel gather_nd(const TensorType& x, const TensorType& indices, size_t batch_axes) {
  require_rank_at_least("the data", x, batch_axes + 1);
  require_rank_at_least("the indices", indices, batch_axes + 1);
  const size_t end = batch_axes + coordinate_count(indices, x.shape.size() - batch_axes);
  const size_t rows = indices.shape.size() - 1;
  KernelBuilder k("gather_nd");
  const Operand in = k.input("x", x);
  const Shape matched = joined(part(x.shape, 0, batch_axes), from(indices.shape, batch_axes));
  const Operand index = k.input("indices", expect_shape("the indices", indices, matched));
  return k.finish(
      {k.map("y", joined(part(matched, 0, rows), from(x.shape, end)), [&](const Index& i) {
        const Index position =
            coordinates_at(index, part(i, 0, rows), part(x.shape, batch_axes, end));
        return in(joined(joined(part(i, 0, batch_axes), position), from(i, rows)));
      })});
}

Kernel scatter_elements(const TensorType& x, const TensorType& indices, const TensorType& updates,
                        size_t axis, Combiner combiner) {
  require_rank("the indices", indices, x.shape.size());
  KernelBuilder k("scatter_elements");
  const Operand in = k.input("x", x);
  const Operand index = k.input("indices", indices);
  const Operand update = k.input("updates", expect_shape("the updates", updates, indices.shape));
  return k.finish({k.scatter("y", x.shape, in, combiner, indices.shape, [&](const Index& r) {
    return KernelBuilder::Update{element_position(x.shape, index, axis, r), update(r)};
  })});
}

Kernel scatter_nd(const TensorType& x, const TensorType& indices, const TensorType& updates,
                  Combiner combiner) {
  const size_t count = coordinate_count(indices, x.shape.size());
  const size_t rows = indices.shape.size() - 1;
  const Shape inner = joined(part(indices.shape, 0, rows), from(x.shape, count));
  KernelBuilder k("scatter_nd");
  const Operand in = k.input("x", x);
  const Operand index = k.input("indices", indices);
  const Operand update = k.input("updates", expect_shape("the updates", updates, inner));
  return k.finish({k.scatter("y", x.shape, in, combiner, inner, [&](const Index& r) {
    const Index position = coordinates_at(index, part(r, 0, rows), part(x.shape, 0, count));
    return KernelBuilder::Update{joined(position, from(r, rows)), update(r)};
  })});
}

Kernel one_hot(const TensorType& indices, const Expr& depth, size_t axis, const Expr& off,
               const Expr& on) {
  KernelBuilder k("one_hot");
  const Operand index = k.input("indices", indices);
  return k.finish({k.map("y", inserted(indices.shape, axis, depth), [&](const Index& i) {
    const Expr hot = from_either_end(cast(DType::i64, index(without(i, axis))), depth);
    return select(equal(hot, i[axis]), on, off);
  })});
}

Kernel count_nonzero(const TensorType& x) {
  KernelBuilder k("count_nonzero");
  const Operand in = k.input("x", x);
  return k.finish({k.sum("count", {}, x.shape,
                         [&](const Index&, const Index& r) { return one_if_nonzero(in(r)); })});
}

Kernel nonzero_positions(const TensorType& x, const Expr& count) {
  const Shape flat{element_count(x.shape)};
  KernelBuilder k("nonzero_places");
  const Operand in = k.input("x", {x.dtype, flat});
  const Operand seen =
      k.scan("seen", flat, Combiner::sum, 0, [&](const Index& i) { return one_if_nonzero(in(i)); });
  // Zeros are all written to a spare slot in front.
  const Operand slots = k.scatter(
      "slots", {count + 1}, [](const Index&) { return Expr(0); }, Combiner::replace, flat,
      [&](const Index& r) {
        return KernelBuilder::Update{{checked(seen(r) * one_if_nonzero(in(r)), count + 1)}, r[0]};
      });
  return k.finish({k.map("y", {count}, [&](const Index& i) { return slots({i[0] + 1}); })});
}

Kernel coordinates_of(const TensorType& positions, const Shape& shape) {
  KernelBuilder k("coordinates_of");
  const Operand position = k.input("places", positions);
  return k.finish({k.map("y", {std::ssize(shape), positions.shape.at(0)}, [&](const Index& i) {
    Expr value = 0;
    int64_t d = 0;
    for (const Expr& coordinate : unflatten_index(position({i[1]}), shape)) {
      value = select(equal(i[0], d++), coordinate, value);
    }
    return value;
  })});
}

Kernel negative_log_likelihood(const TensorType& x, const TensorType& targets,
                               const std::optional<TensorType>& weights,
                               std::optional<int64_t> ignored) {
  require_rank_at_least("the input", x, 2);
  const Shape shape = without(x.shape, 1);
  KernelBuilder k("negative_log_likelihood");
  const Operand in = k.input("x", x);
  const Operand target = k.input("targets", expect_shape("the targets", targets, shape));
  std::optional<Operand> table;
  if (weights) table = k.input("weights", expect_shape("the weights", *weights, {x.shape[1]}));
  const auto label = [&](const Index& i) { return checked(as_index(target(i)), x.shape[1]); };
  const auto unless_ignored = [&](const Index& i, const Expr& value) {
    return ignored ? select(equal(as_index(target(i)), *ignored), like(value, 0), value) : value;
  };
  const Operand weight = k.map("weight", shape, [&](const Index& i) {
    return unless_ignored(i, table ? (*table)({label(i)}) : integer_constant(x.dtype, 1));
  });
  const Operand loss = k.map("loss", shape, [&](const Index& i) {
    return unless_ignored(i, -in(inserted(i, 1, label(i)))*weight(i));
  });
  return k.finish({loss, weight});
}

}  // namespace hone::ops
