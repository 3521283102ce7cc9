// Operators that run subgraphs.

#include <algorithm>
#include <exception>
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

/// A carried sequence may only grow at its end. What each turn adds becomes a row of a result.
class LoopImport {
 public:
  explicit LoopImport(NodeImport& n) : n_(n), graph_(n.graph()) {
    for (size_t i = 2; i < n.input_count(); ++i) first_.push_back(n.any_input(i));
  }

  Values run() {
    const Value yes = graph_.call(full({}, integer_constant(DType::boolean, 1)), {});
    Repetition repetition{.turns = n_.has_input(0) ? maximum(cast(DType::i64, n_.scalar(0)), 0)
                                                   : max_value(DType::i64),
                          .condition = n_.optional_input(1).value_or(yes)};
    std::ranges::copy_if(first_, std::back_inserter(repetition.carried),
                         [&](const Value& value) { return !n_.is_sequence(value); });
    const Values given =
        repeat(graph_, repetition, [&](const Turn& turn) { return body(turn, yes); });

    auto last = given.begin();
    auto rows = last + std::ssize(repetition.carried);
    Values results;
    for (const Value& first : first_)
      results.push_back(n_.is_sequence(first) ? lengthened(first, *rows++) : *last++);
    results.insert(results.end(), rows, given.end());
    return results;
  }

 private:
  Values body(const Turn& turn, const Value& yes) {
    Values inputs{turn.number, yes};
    auto carried = turn.carried.begin();
    for (size_t i = 0; i < first_.size(); ++i)
      inputs.push_back(n_.is_sequence(first_[i]) ? n_.define({.carried = i}) : *carried++);
    const Values outputs = n_.subgraph("body", inputs, turn.number);
    const Values scanned = between(outputs, 1 + first_.size(), outputs.size());
    Values next{outputs[0]};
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
    }
    return only_tensors(n_, both(both(next, added), scanned));
  }

  /// `added` is [turns, items of a turn, ...].
  Value lengthened(const Value& first, const Value& added) {
    const Shape& shape = added.type.shape;
    Value rows = graph_.reshape(added, joined({shape[0] * shape[1]}, from(shape, 2)));
    const Sequence& before = n_.sequence(first);
    if (before.pieces || before.carried || !before.items.empty())
      rows = concatenate(graph_, {stacked(graph_, before), rows}, 0);
    return n_.define({Sequence::Pieces{rows}});
  }

  NodeImport& n_;
  Emitter& graph_;
  Values first_;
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
