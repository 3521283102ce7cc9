// Operators that run subgraphs.

#include <algorithm>
#include <exception>
#include <map>
#include <set>
#include <span>

#include "compiler/frontend/onnx/operators/sequence.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/kernel/text.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/loop.h"
#include "compiler/ops/movement.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Values = std::vector<Value>;

Values only_tensors(const NodeImport& n, Values values) {
  if (std::ranges::any_of(values, [&](const Value& value) { return n.is_sequence(value); }))
    throw InputError("its subgraph gives a sequence where only a tensor is supported");
  return values;
}

Values between(const Values& values, size_t begin, size_t end) {
  if (begin > end || end > values.size()) throw InputError("it has too few inputs or outputs");
  const auto taken = std::span(values).subspan(begin, end - begin);
  return {taken.begin(), taken.end()};
}

Values both(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Where the branches' extents differ, the result has a new size.
TensorType common_type(Emitter& graph, TensorType a, const TensorType& b) {
  if (a.dtype != b.dtype || a.shape.size() != b.shape.size()) {
    throw InputError("branches that give {} and {} are not supported", to_text(a), to_text(b));
  }
  for (size_t d = 0; d < a.shape.size(); ++d) {
    if (a.shape[d] != b.shape[d]) a.shape[d] = graph.new_size();
  }
  return a;
}

/// A branch of `If`, or why it cannot run.
struct Branch {
  Block block;
  std::vector<Value> results;
  std::exception_ptr refusal;
  std::string cause;
};

Branch import_branch(NodeImport& n, const char* attribute) {
  Branch branch;
  try {
    branch.block =
        n.graph().block([&] { return branch.results = only_tensors(n, n.subgraph(attribute)); });
  } catch (const InputError& error) {
    branch.refusal = std::current_exception();
    branch.cause = error.what();
  }
  return branch;
}

std::vector<Value> choose_branch(NodeImport& n) {
  if (n.type().dtype != DType::boolean) throw InputError("the condition must be bool");
  const Expr condition = n.scalar(0);
  if (const auto known = condition.as_integer()) {
    n.ignore(*known != 0 ? "else_branch" : "then_branch");
    return n.subgraph(*known != 0 ? "then_branch" : "else_branch");
  }
  Emitter& graph = n.graph();
  Branch a = import_branch(n, "then_branch");
  Branch b = import_branch(n, "else_branch");
  if (a.refusal && b.refusal) std::rethrow_exception(a.refusal);
  if (a.refusal || b.refusal) {
    // Only a call that would take the refused branch fails.
    graph.require(a.refusal ? ~condition : condition,
                  "these inputs take a branch that cannot run: " + (a.refusal ? a : b).cause);
    Branch& other = a.refusal ? b : a;
    graph.append(std::move(other.block.nodes));
    return other.results;
  }
  if (a.results.size() != b.results.size())
    throw InputError("the branches differ in their number of outputs");
  std::vector<TensorType> types;
  for (size_t k = 0; k < a.results.size(); ++k)
    types.push_back(common_type(graph, a.results[k].type, b.results[k].type));
  return graph.add(If{std::move(a.block), std::move(b.block)}, {n.input()}, types);
}

/// A carried sequence may only grow at its end. What each turn adds becomes a row of a result. If
/// it may be ragged, the loop also joins it to a carried tensor. The form that nothing reads is
/// dead code.
class LoopImport {
 public:
  explicit LoopImport(NodeImport& n)
      : n_(n),
        graph_(n.graph()),
        yes_(graph_.call(full({}, integer_constant(DType::boolean, 1)), {})) {
    for (size_t i = 2; i < n.input_count(); ++i) first_.push_back(n.any_input(i));
  }

  Values run() {
    const Expr turns =
        n_.has_input(0) ? maximum(cast(DType::i64, n_.scalar(0)), 0) : max_value(DType::i64);
    Repetition repetition{graph_.size(turns), {}, {}, n_.optional_input(1).value_or(yes_)};
    outer_sizes_ = graph_.new_sizes().size();
    std::ranges::copy_if(first_, std::back_inserter(repetition.carried),
                         [&](const Value& value) { return !n_.is_sequence(value); });
    const auto tensors = std::ssize(repetition.carried);
    const auto emit = [&] {
      return repeat(graph_, repetition, [&](const Turn& turn) { return body(turn); });
    };
    Values given = emit();
    for (const auto& [input, form] : ragged_)
      repetition.carried.push_back(
          graph_.call(full(form.none.shape, integer_constant(form.none.dtype, 0)), {}));
    if (!ragged_.empty()) given = emit();

    auto last = given.begin();
    auto joins = last + tensors;
    auto rows = last + std::ssize(repetition.carried);
    Values results;
    for (size_t i = 0; i < first_.size(); ++i) {
      if (!n_.is_sequence(first_[i])) {
        results.push_back(*last++);
        continue;
      }
      Sequence whole = lengthened(n_.sequence(first_[i]), *rows++);
      if (ragged_.contains(i)) whole.joined = {*joins++, ragged_.at(i).axis};
      results.push_back(n_.define(std::move(whole)));
    }
    results.insert(results.end(), rows, given.end());
    return results;
  }

 private:
  struct Ragged {
    TensorType none;  ///< Of no tensors, joined.
    size_t axis = 0;
  };

  static bool is_empty(const Sequence& sequence) {
    return !sequence.pieces && !sequence.carried && sequence.items.empty();
  }

  Values body(const Turn& turn) {
    Values inputs{turn.number, yes_};
    auto carried = turn.carried.begin();
    for (size_t i = 0; i < first_.size(); ++i)
      inputs.push_back(n_.is_sequence(first_[i]) ? n_.define({.carried = i}) : *carried++);
    const Values outputs = n_.subgraph("body", inputs, turn.number);
    const Values scanned = between(outputs, 1 + first_.size(), outputs.size());
    const bool is_joining = carried != turn.carried.end();
    Values next{outputs[0]};
    Values joins;
    Values added;
    for (size_t i = 0; i < first_.size(); ++i) {
      if (!n_.is_sequence(first_[i])) {
        next.push_back(outputs[1 + i]);
        continue;
      }
      const Sequence& longer = n_.sequence(outputs[1 + i]);
      if (longer.carried != i || longer.items.empty())
        throw InputError("each turn must add to the end of a sequence that the loop carries");
      added.push_back(stacked(graph_, {.items = longer.items}));
      if (!is_joining) {
        note_if_ragged(i, row_of(added.back()).type);
      } else if (ragged_.contains(i)) {
        joins.push_back(concatenate(graph_, both({*carried++}, longer.items), ragged_.at(i).axis));
      }
    }
    return only_tensors(n_, both(both(next, joins), both(added, scanned)));
  }

  void note_if_ragged(size_t input, const TensorType& item) {
    const auto inner = std::span(graph_.new_sizes()).subspan(outer_sizes_);
    const auto varies = [&](const Expr& extent) {
      const std::set<std::string> sizes = variables_of(extent);
      return std::ranges::find_first_of(sizes, inner) != sizes.end();
    };
    ragged_.erase(input);
    if (!is_empty(n_.sequence(first_[input])) || std::ranges::count_if(item.shape, varies) != 1)
      return;
    const size_t axis = std::ranges::find_if(item.shape, varies) - item.shape.begin();
    ragged_[input] = {{item.dtype, with(item.shape, axis, 0)}, axis};
  }

  /// `added` is [turns, items of a turn, ...].
  Sequence lengthened(const Sequence& before, const Value& added) {
    const Shape& shape = added.type.shape;
    Value rows = graph_.reshape(added, joined({shape[0] * shape[1]}, from(shape, 2)));
    if (!is_empty(before)) rows = concatenate(graph_, {stacked(graph_, before), rows}, 0);
    return {Sequence::Pieces{rows}};
  }

  NodeImport& n_;
  Emitter& graph_;
  Value yes_;
  Values first_;
  size_t outer_sizes_ = 0;           ///< How many of the graph's new sizes came before the loop.
  std::map<size_t, Ragged> ragged_;  ///< By their places among `first_`.
};

/// An entry of one of Scan's lists, which are all 0 by default.
int64_t entry_of(NodeImport& n, const std::string& list, size_t index) {
  const std::vector<int64_t> entries = n.integers(list);
  if (!entries.empty() && index >= entries.size())
    throw InputError("the attribute '{}' is too short", list);
  return entries.empty() ? 0 : entries[index];
}

Value in_direction(Emitter& graph, const Value& rows, int64_t direction) {
  return direction == 0 ? rows : graph.call(flip(rows.type, 0), {rows});
}

Expr common_length(Emitter& graph, const Values& scanned) {
  if (scanned.empty()) throw InputError("it has nothing to scan");
  for (const Value& each : scanned) {
    require_rank_at_least("each scanned input", each.type, 1);
    graph.require(equal(each.type.shape[0], scanned[0].type.shape[0]),
                  "the inputs of a Scan differ in length");
  }
  return scanned[0].type.shape[0];
}

Values scan(NodeImport& n, const Values& inputs, const std::string& directions) {
  Emitter& graph = n.graph();
  const size_t carried = inputs.size() - n.integer("num_scan_inputs");
  Values scanned = between(inputs, carried, inputs.size());
  for (size_t i = 0; i < scanned.size(); ++i) {
    const size_t axis =
        normalize_axis(entry_of(n, "scan_input_axes", i), scanned[i].type.shape.size());
    scanned[i] =
        in_direction(graph, move_axis(graph, scanned[i], axis, 0), entry_of(n, directions, i));
  }
  const Repetition repetition{common_length(graph, scanned), between(inputs, 0, carried), scanned};
  Values results = repeat(graph, repetition, [&](const Turn& turn) {
    return only_tensors(n, n.subgraph("body", both(turn.carried, turn.rows), turn.number));
  });
  for (size_t i = 0; carried + i < results.size(); ++i) {
    Value& rows = results[carried + i];
    rows = in_direction(graph, rows, entry_of(n, "scan_output_directions", i));
    rows = move_axis(graph, rows, 0,
                     normalize_axis(entry_of(n, "scan_output_axes", i), rows.type.shape.size()));
  }
  return results;
}

/// In opset 8 every tensor has a batch axis first.
Values scan_batches(NodeImport& n) {
  Values inputs;
  for (size_t i = 1; i < n.input_count(); ++i) inputs.push_back(n.input(i));
  return repeat(n.graph(), {.turns = common_length(n.graph(), inputs), .scanned = inputs},
                [&](const Turn& turn) { return scan(n, turn.rows, "directions"); });
}

}  // namespace

void add_control_operators(OperatorTable& table) {
  table["If"] = choose_branch;
  table["Loop"] = [](NodeImport& n) { return LoopImport(n).run(); };
  table["Scan"] = [](NodeImport& n) {
    return n.opset() < 9 ? scan_batches(n) : scan(n, n.inputs(), "scan_input_directions");
  };
}

}  // namespace hone::onnx
