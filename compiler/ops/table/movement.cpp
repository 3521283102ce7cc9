#include "compiler/ops/movement.h"

#include <algorithm>

#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/table/call.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

using Call = OperatorCall;

/// The first operand and its "axis"; with no axis, the operand flattened.
struct Along {
  Value x;
  size_t axis;
};

Along along_axis_or_flat(Call& c) {
  return c.has("axis") ? Along{c.arg(0), c.axis()} : Along{flatten(c.graph(), c.arg(0)), 0};
}

Value concat_operands(Call& c) {
  std::vector<Value> parts = c.all_args();
  if (!c.has("axis")) {
    for (Value& piece : parts) piece = flatten(c.graph(), piece);
  }
  return concatenate(c.graph(), parts, c.has("axis") ? c.axis() : 0);
}

std::vector<Value> split_operand(Call& c) {
  const size_t axis = c.axis(0);
  const Expr extent = c.type().shape[axis];
  if (!c.has("indices")) {
    constexpr int64_t most_sections = 4096;
    const int64_t sections = c.integer("sections");
    if (sections < 1 || sections > most_sections)
      throw InputError("cannot make {} parts", sections);
    return split(c.graph(), c.arg(0), axis, Shape(sections, extent / sections));
  }
  std::vector<Value> parts;
  Expr begin = 0;
  for (const Expr& index : joined(c.sizes("indices"), {extent})) {
    const Expr end = clip(index, 0, extent);
    parts.push_back(c.run(narrow(c.type(), axis, begin, maximum(end - begin, 0))));
    begin = end;
  }
  return parts;
}

/// Bounds come as attributes, or as tensors after the first operand.
Value slice_operand(Call& c) {
  const auto bounds = [&](const char* name, size_t operand) {
    if (operand >= c.arg_count()) return c.sizes(name);
    std::vector<Expr> list = c.graph().elements(c.arg(operand));
    for (Expr& item : list) item = cast(DType::i64, item);
    return list;
  };
  const std::vector<Expr> begin = bounds("begin", 1);
  const bool has_strides = c.has("strides") || c.arg_count() > 3;
  return strided_slice(c.graph(), c.arg(0), begin, bounds("end", 2),
                       has_strides ? bounds("strides", 3) : Index(begin.size(), 1),
                       c.has("axes") ? c.sizes("axes") : first_axes(begin.size()));
}

Value pad_operand(Call& c) {
  const std::map<std::string, Border> borders{{"constant", Border::constant},
                                              {"edge", Border::edge},
                                              {"reflect", Border::reflect},
                                              {"wrap", Border::wrap}};
  const auto border = borders.find(c.text("mode", "constant"));
  if (border == borders.end()) throw InputError("the mode must be constant, edge, reflect or wrap");
  const auto side = [&](const char* name) {
    return spread(c.sizes(name), first_axes(c.rank()), Index(c.rank()));
  };
  return c.run(pad(c.type(), side("before"), side("after"), border->second,
                   c.scalar("value", c.type().dtype, 0)));
}

void add_views(OperatorTable& table) {
  table["reshape"] = [](Call& c) {
    return c.graph().reshape(c.arg(0), reshaped(c.type().shape, c.sizes("shape")));
  };
  table["to_device"] = table["hint_on_device"] = [](Call& c) {
    const std::string device = c.text("device");
    if (device != "cpu") throw InputError(R"(there is no device "{}", only "cpu")", device);
    return c.arg(0);
  };
  table["flatten"] = [](Call& c) { return flatten(c.graph(), c.arg(0)); };
  table["expand_dims"] = [](Call& c) {
    return c.graph().reshape(c.arg(0), unsqueezed(c.type().shape, c.sizes("axis")));
  };
  table["squeeze"] = [](Call& c) {
    const Shape& shape = c.type().shape;
    return c.graph().reshape(c.arg(0),
                             c.has("axis") ? squeezed(shape, c.sizes("axis")) : squeezed(shape));
  };
}

}  // namespace

void add_movement_operators(OperatorTable& table) {
  add_views(table);
  table["broadcast_to"] = [](Call& c) { return c.run(broadcast_to(c.type(), c.sizes("shape"))); };
  table["concat"] = concat_operands;
  table["split"] = split_operand;
  table["strided_slice"] = slice_operand;
  table["pad"] = pad_operand;
  table["permute_dims"] = [](Call& c) {
    std::vector<size_t> reversed = axes_from(0, c.rank());
    std::ranges::reverse(reversed);
    return permute(c.graph(), c.arg(0),
                   c.has("axes") ? normalize_axes(c.integers("axes"), c.rank()) : reversed);
  };
  table["layout_transform"] = [](Call& c) {
    const Expr fill = c.scalar("pad_value", c.type().dtype, 0);
    return c.run(layout_transform(c.type(), c.text("index_map"), fill));
  };
  table["repeat"] = [](Call& c) {
    const auto [x, axis] = along_axis_or_flat(c);
    return c.graph().call(repeat(x.type, c.size("repeats"), axis), {x});
  };
  table["tile"] = [](Call& c) { return c.run(tile(c.type(), c.sizes("repeats"))); };
  table["flip"] = [](Call& c) { return c.run(flip(c.type(), c.axis())); };
  table["dilate"] = [](Call& c) { return c.run(dilate(c.type(), c.integers("strides"))); };
  table["take"] = [](Call& c) {
    const auto [x, axis] = along_axis_or_flat(c);
    return c.graph().call(take(x.type, c.type(1), axis), {x, c.arg(1)});
  };
  table["nonzero"] = [](Call& c) {
    const Value positions = nonzero_positions(c.graph(), c.arg(0));
    return c.graph().call(coordinates_of(positions.type, c.type().shape), {positions});
  };
  table["reorg"] = [](Call& c) { return reorg(c.graph(), c.arg(0), c.integer("stride")); };
}

}  // namespace hone::ops
