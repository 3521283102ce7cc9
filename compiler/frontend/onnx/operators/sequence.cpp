// Sequences, and optionals that hold a tensor.

#include "compiler/frontend/onnx/operators/sequence.h"

#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/movement.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Pieces = Sequence::Pieces;

Expr count_of(const Pieces& pieces) {
  return (pieces.whole.type.shape[pieces.axis] + pieces.length - 1) / pieces.length;
}

Expr length_of(const Sequence& sequence) {
  if (sequence.carried)
    throw InputError("a loop's body may only add to a sequence that it carries");
  return fold_literals((sequence.pieces ? count_of(*sequence.pieces) : 0) +
                       std::ssize(sequence.items));
}

Value piece_at(Emitter& graph, const Pieces& pieces, const Expr& place) {
  const auto& [whole, axis, length, keeps_axis] = pieces;
  const Expr& extent = whole.type.shape[axis];
  const bool is_even = fold_literals(extent % length) == 0;
  const Expr count = is_even ? length : minimum(length, extent - place * length);
  const Value piece = graph.call(narrow(whole.type, axis, place * length, count), {whole});
  return keeps_axis ? piece : graph.reshape(piece, without(piece.type.shape, axis));
}

Value rows_of(Emitter& graph, const Pieces& pieces) {
  const auto& [whole, axis, length, keeps_axis] = pieces;
  const Shape& shape = whole.type.shape;
  if (!keeps_axis) return move_axis(graph, whole, axis, 0);
  graph.require(equal(shape[axis] % length, 0), "the tensors of a sequence differ in shape");
  const Shape split = inserted(with(shape, axis, length), axis, shape[axis] / length);
  return move_axis(graph, graph.reshape(whole, split), axis, 0);
}

/// The input that counts from either end of the sequence, as a place from its start.
Expr place_of(NodeImport& n, size_t input, const Expr& length, const Expr& fallback) {
  const Expr given = n.has_input(input) ? cast(DType::i64, n.scalar(input)) : fallback;
  return fold_literals(select(less(given, 0), given + length, given));
}

/// The item at a place that is known when compiling. With `may_be_end` it may be one past the last.
auto known_item(NodeImport& n, size_t input, Sequence& sequence, bool may_be_end) {
  const Expr count = std::ssize(sequence.items);
  if (n.has_input(input) && (sequence.pieces || sequence.carried))
    throw InputError("a position in a sequence of unknown length is not supported");
  const std::optional<int64_t> place =
      place_of(n, input, count, may_be_end ? count : -1).as_integer();
  if (!place) throw InputError("the position must be known when compiling");
  if (*place < 0 || *place >= count->integer + (may_be_end ? 1 : 0))
    throw InputError("the position is out of range");
  return sequence.items.begin() + *place;
}

Value item_at(NodeImport& n) {
  const Sequence& sequence = n.sequence(n.any_input(0));
  const Expr length = length_of(sequence);
  const Expr place = place_of(n, 1, length, n.scalar(1));
  // A place that comes from data is checked where it is used, unless it leaves nothing to read.
  if (!reads_tensor(place) || (sequence.pieces && sequence.pieces->length != 1))
    n.graph().require(in_range(place, length), "a position in a sequence is out of range");
  if (!sequence.pieces && place.as_integer()) return sequence.items[place->integer];
  const bool is_split = sequence.pieces && sequence.items.empty();
  return piece_at(n.graph(), is_split ? *sequence.pieces : Pieces{stacked(n.graph(), sequence)},
                  place);
}

Value split_to_sequence(NodeImport& n) {
  const size_t axis = n.axis(0);
  const bool keeps_axis = n.flag("keepdims", true);
  if (!n.has_input(1)) return n.define({Pieces{n.input(), axis, 1, keeps_axis}});
  if (!n.shape(1).empty()) return n.define({.items = split(n.graph(), n.input(), axis, n.list(1))});
  const Expr length = n.graph().size(cast(DType::i64, n.scalar(1)));
  n.graph().require(less(0, length), "a sequence cannot be split into pieces of no length");
  return n.define({Pieces{n.input(), axis, length, keeps_axis || length != 1}});
}

Value concat_from_sequence(NodeImport& n) {
  Emitter& graph = n.graph();
  const Sequence& sequence = n.sequence(n.any_input(0));
  const bool is_new_axis = n.flag("new_axis");
  if (!is_new_axis && !sequence.pieces && !sequence.carried && !sequence.items.empty()) {
    const size_t rank = sequence.items[0].type.shape.size();
    return concatenate(graph, sequence.items, normalize_axis(n.integer("axis"), rank));
  }
  if (const auto& all = sequence.joined; all && !is_new_axis && sequence.items.empty()) {
    if (normalize_axis(n.integer("axis"), all->whole.type.shape.size()) == all->axis)
      return all->whole;
  }
  const Value rows = stacked(graph, sequence);
  const size_t axis =
      normalize_axis(n.integer("axis"), rows.type.shape.size() - (is_new_axis ? 0 : 1));
  Value moved = move_axis(graph, rows, 0, axis);
  if (is_new_axis) return moved;
  const Shape& shape = moved.type.shape;
  return graph.reshape(moved, with(without(shape, axis), axis, shape[axis] * shape[axis + 1]));
}

}  // namespace

Value stacked(Emitter& graph, const Sequence& sequence) {
  if (length_of(sequence) == 0 && !sequence.pieces) throw InputError("the sequence is empty");
  std::vector<Value> parts;
  if (sequence.pieces) parts.push_back(rows_of(graph, *sequence.pieces));
  for (const Value& item : sequence.items)
    parts.push_back(graph.reshape(item, inserted(item.type.shape, 0, 1)));
  return parts.size() == 1 ? parts[0] : concatenate(graph, parts, 0);
}

void add_sequence_operators(OperatorTable& table) {
  table["SequenceEmpty"] = [](NodeImport& n) {
    n.ignore("dtype");  // Its tensors will show it.
    return n.define({});
  };
  table["SequenceConstruct"] = [](NodeImport& n) { return n.define({.items = n.inputs()}); };
  table["SequenceInsert"] = [](NodeImport& n) {
    Sequence sequence = n.sequence(n.any_input(0));
    sequence.items.insert(known_item(n, 2, sequence, true), n.input(1));
    return n.define(std::move(sequence));
  };
  table["SequenceErase"] = [](NodeImport& n) {
    Sequence sequence = n.sequence(n.any_input(0));
    sequence.items.erase(known_item(n, 1, sequence, false));
    return n.define(std::move(sequence));
  };
  table["SequenceLength"] = [](NodeImport& n) {
    return n.graph().call(full({}, length_of(n.sequence(n.any_input(0)))), {});
  };
  table["SequenceAt"] = item_at;
  table["SplitToSequence"] = split_to_sequence;
  table["ConcatFromSequence"] = concat_from_sequence;
  table["OptionalGetElement"] = [](NodeImport& n) { return n.any_input(0); };
  table["OptionalHasElement"] = [](NodeImport& n) {
    if (n.has_input(0)) n.any_input(0);
    return n.graph().call(full({}, integer_constant(DType::boolean, n.has_input(0) ? 1 : 0)), {});
  };
}

}  // namespace hone::onnx
