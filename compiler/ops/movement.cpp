#include "compiler/ops/movement.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "compiler/kernel/simplify.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/window.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

/// y[i] = x[source(i)].
Kernel rearrange(std::string name, const TensorType& x, const Shape& shape,
                 const std::function<Index(const Index&)>& source) {
  KernelBuilder k(std::move(name));
  const Operand in = k.input("x", x);
  return k.finish({k.map("y", shape, [&](const Index& i) { return in(source(i)); })});
}

/// The place in [0, extent) that a border copies to `position`. A narrow one reflects only once.
Expr border_source(Border border, const Expr& position, const Expr& extent, bool is_narrow) {
  if (border == Border::edge) return clip(position, 0, extent - 1);
  if (border == Border::wrap) return position % extent;
  const Expr period = maximum(2 * (extent - 1), 1);
  if (is_narrow)
    return clip(minimum(maximum(position, -position), period - position), 0, extent - 1);
  // The outer bound changes nothing, but lets the index be proved in range.
  return minimum(minimum(position % period, period - position % period), extent - 1);
}

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> items(1);
  for (const char c : text) {
    if (c == ',') items.emplace_back();
    if (c != ',' && c != ' ' && c != '(' && c != ')') items.back() += c;
  }
  return items;
}

/// One axis of the right side of an index map.
struct MappedAxis {
  size_t source;
  int64_t block = 1;
  bool is_remainder = false;

  bool operator==(const MappedAxis&) const = default;
};

std::vector<MappedAxis> parse_index_map(std::string_view index_map, size_t rank) {
  const auto refuse = [&] {
    return InputError(R"("{}" is no index map of rank {}; write one like "n,c -> n,c//4,c%4")",
                      index_map, rank);
  };
  const size_t arrow = index_map.find("->");
  if (arrow == std::string_view::npos) throw refuse();
  const std::vector<std::string> names = split_at_commas(std::string(index_map.substr(0, arrow)));
  if (names.size() != rank) throw refuse();
  std::vector<MappedAxis> axes;
  for (const std::string& item : split_at_commas(std::string(index_map.substr(arrow + 2)))) {
    const size_t sign = item.find_first_of("/%");
    const auto name = std::ranges::find(names, item.substr(0, sign));
    if (name == names.end()) throw refuse();
    MappedAxis& axis = axes.emplace_back(static_cast<size_t>(name - names.begin()));
    if (sign == std::string::npos) continue;
    axis.is_remainder = item[sign] == '%';
    const char* end = item.data() + item.size();
    const auto read = std::from_chars(item.data() + item.find_last_of("/%") + 1, end, axis.block);
    if (read.ec != std::errc() || read.ptr != end || axis.block < 2) throw refuse();
  }
  for (size_t d = 0; d < rank; ++d) {
    const auto first = std::ranges::find(axes, d, &MappedAxis::source);
    if (first == axes.end()) throw refuse();
    const bool is_whole = first->block == 1;
    const MappedAxis partner{d, first->block, !first->is_remainder};
    if (std::ranges::count(axes, d, &MappedAxis::source) != (is_whole ? 1 : 2) ||
        (!is_whole && std::ranges::count(axes, partner) != 1)) {
      throw refuse();
    }
  }
  return axes;
}

}  // namespace

Kernel broadcast_to(const TensorType& x, const Shape& shape) {
  KernelBuilder k("broadcast_to");
  const Operand in = k.broadcast_input("x", x, shape);
  return k.finish({k.map("y", shape, [&](const Index& i) { return in.broadcast(i, shape); })});
}

Kernel permute(const TensorType& x, const std::vector<size_t>& order) {
  require_rank("the operand of this permutation", x, order.size());
  Shape shape;
  for (const size_t axis : order) shape.push_back(x.shape[axis]);
  return rearrange("permute", x, shape, [&](const Index& i) {
    Index source(i.size());
    for (size_t d = 0; d < i.size(); ++d) source[order[d]] = i[d];
    return source;
  });
}

Kernel concat(const std::vector<TensorType>& parts, size_t axis) {
  Shape shape = parts.at(0).shape;
  for (const TensorType& piece : parts) {
    require_rank("each part", piece, shape.size());
    for (size_t d = 0; d < shape.size(); ++d) {
      if (d != axis) shape[d] = common_extent("the parts' other extents", shape[d], piece.shape[d]);
    }
  }
  KernelBuilder k("concat");
  std::vector<Operand> inputs;
  std::vector<Expr> starts{0};
  for (const TensorType& piece : parts) {
    inputs.push_back(k.input(fmt::format("x{}", inputs.size()),
                             {piece.dtype, with(shape, axis, piece.shape[axis])}));
    starts.push_back(simplify(starts.back() + piece.shape[axis]));
  }
  return k.finish({k.map("y", with(shape, axis, starts.back()), [&](const Index& i) {
    const auto read = [&](size_t n) { return inputs[n](with(i, axis, i[axis] - starts[n])); };
    Expr value = read(inputs.size() - 1);
    for (size_t n = inputs.size() - 1; n-- > 0;) {
      if (parts[n].shape[axis] != 0) value = select(less(i[axis], starts[n + 1]), read(n), value);
    }
    return value;
  })});
}

Kernel slice(const TensorType& x, const std::vector<Stride>& strides) {
  Shape shape;
  for (const Stride& stride : strides) shape.push_back(stride.count);
  return rearrange("slice", x, shape, [&](const Index& i) {
    Index source;
    for (size_t d = 0; d < i.size(); ++d) {
      const Expr position = strides[d].begin + i[d] * strides[d].step;
      source.push_back(strides[d].step.as_integer() ? position : checked(position, x.shape[d]));
    }
    return source;
  });
}

Kernel narrow(const TensorType& x, size_t axis, const Expr& begin, const Expr& count) {
  return rearrange("slice", x, with(x.shape, axis, count),
                   [&](const Index& i) { return with(i, axis, begin + i[axis]); });
}

Kernel flip(const TensorType& x, size_t axis) {
  return rearrange("flip", x, x.shape,
                   [&](const Index& i) { return with(i, axis, x.shape[axis] - 1 - i[axis]); });
}

Kernel repeat(const TensorType& x, const Expr& times, size_t axis) {
  return rearrange("repeat", x, with(x.shape, axis, x.shape[axis] * times),
                   [&](const Index& i) { return with(i, axis, i[axis] / times); });
}

Kernel tile(const TensorType& x, std::vector<Expr> times) {
  const size_t rank = std::max(x.shape.size(), times.size());
  const Shape source = joined(Shape(rank - x.shape.size(), 1), x.shape);
  times = joined(Shape(rank - times.size(), 1), times);
  Shape shape;
  for (size_t d = 0; d < rank; ++d) shape.push_back(source[d] * times[d]);
  return rearrange("tile", {x.dtype, source}, shape, [&](Index i) {
    for (size_t d = 0; d < rank; ++d) i[d] = times[d] == 1 ? i[d] : i[d] % source[d];
    return i;
  });
}

Kernel dilate(const TensorType& x, const std::vector<int64_t>& strides) {
  require_rank("the operand of these strides", x, strides.size());
  Shape shape;
  for (size_t d = 0; d < strides.size(); ++d) {
    if (strides[d] < 1) throw InputError("a stride cannot be {}", strides[d]);
    shape.push_back(maximum((x.shape[d] - 1) * strides[d] + 1, 0));
  }
  KernelBuilder k("dilate");
  const Operand in = k.input("x", x);
  return k.finish({k.map("y", shape, [&](Index i) {
    Expr on_grid = integer_constant(DType::boolean, 1);
    for (size_t d = 0; d < i.size(); ++d) {
      on_grid = on_grid & equal(i[d] % strides[d], 0);
      i[d] = i[d] / strides[d];
    }
    return select(on_grid, in(i), integer_constant(x.dtype, 0));
  })});
}

Kernel pad(const TensorType& x, const Index& before, const Index& after, Border border,
           const Expr& fill) {
  if (border == Border::constant) {
    KernelBuilder k("pad");
    const Operand in = k.input("x", x);
    const Operand result = padded(k, in, before, after, fill);
    return k.finish({result.name == in.name ? k.map("y", x.shape, in) : result});
  }
  Shape shape;
  for (size_t d = 0; d < x.shape.size(); ++d) shape.push_back(before[d] + x.shape[d] + after[d]);
  return rearrange("pad", x, shape, [&](Index i) {
    for (size_t d = 0; d < i.size(); ++d) {
      if (before[d] == 0 && after[d] == 0) continue;
      // The border copies what is left after cropping, which may be nothing.
      const Expr cropped = maximum(-before[d], 0);
      const Expr left = x.shape[d] - cropped - maximum(-after[d], 0);
      const bool is_narrow = simplify(less(maximum(before[d], after[d]), left)).as_integer() == 1;
      const Expr source =
          cropped + border_source(border, i[d] - before[d] - cropped, left, is_narrow);
      i[d] = simplify(less(0, left)).as_integer() == 1 ? source : checked(source, x.shape[d]);
    }
    return i;
  });
}

Kernel layout_transform(const TensorType& x, std::string_view index_map, const Expr& fill) {
  const std::vector<MappedAxis> axes = parse_index_map(index_map, x.shape.size());
  Shape shape;
  for (const auto& [source, block, is_remainder] : axes) {
    shape.push_back(is_remainder ? block : (x.shape[source] + block - 1) / block);
  }
  KernelBuilder k("layout_transform");
  const Operand in = k.input("x", x);
  return k.finish({k.map("y", shape, [&](const Index& i) {
    Index source(in.rank(), 0);
    for (size_t d = 0; d < axes.size(); ++d) {
      Expr& position = source[axes[d].source];
      position = position + i[d] * (axes[d].is_remainder ? 1 : axes[d].block);
    }
    Expr inside = integer_constant(DType::boolean, 1);
    for (const MappedAxis& axis : axes) {
      if (axis.is_remainder) inside = inside & less(source[axis.source], x.shape[axis.source]);
    }
    return select(inside, in(source), fill);
  })});
}

Kernel reverse_sequences(const TensorType& x, const TensorType& lengths, size_t batch_axis,
                         size_t time_axis) {
  KernelBuilder k("reverse_sequences");
  const Operand in = k.input("x", x);
  const Operand length =
      k.input("lengths", expect_shape("the lengths", lengths, {x.shape[batch_axis]}));
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    const Expr end = cast(DType::i64, length({i[batch_axis]}));
    const Expr& time = i[time_axis];
    const Expr source = select(less(time, end), end - 1 - time, time);
    return in(with(i, time_axis, checked(source, x.shape[time_axis])));
  })});
}

}  // namespace hone::ops
