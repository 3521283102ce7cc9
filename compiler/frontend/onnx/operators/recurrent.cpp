// RNN, GRU and LSTM. Each direction is one product of the whole input, and then a loop.

#include <algorithm>

#include "compiler/frontend/onnx/operators/gate_functions.h"
#include "compiler/frontend/onnx/operators/quantized.h"
#include "compiler/frontend/onnx/operators/table.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/contraction.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/loop.h"
#include "compiler/ops/movement.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Operands = std::vector<Operand>;
using Values = std::vector<Value>;

/// The node's inputs.
enum Slot : uint8_t {
  sequence_input,
  input_weights,
  state_weights,
  biases,
  lengths,
  first_state,  ///< An LSTM's first cell follows.
  peepholes = 7,
  first_scale,  ///< A scale and a zero point for each of the two weights.
};

enum class Cell : uint8_t { rnn, gru, lstm, quantized_lstm };

class Layer {
 public:
  Layer(NodeImport& n, Cell cell)
      : n_(n),
        graph_(n.graph()),
        cell_(cell),
        gates_(is_lstm()           ? 4
               : cell == Cell::gru ? 3
                                   : 1),
        is_batch_first_(n.flag("layout")),
        is_backward_(n.choice<std::vector<bool>>(
            "direction",
            {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}})),
        directions_(std::ssize(is_backward_)),
        resets_late_(cell == Cell::gru && n.flag("linear_before_reset")) {
    require_rank("the input", n.type(), 3);
    require_float("the input", n.type());
    require_rank("the recurrent weights", n.type(state_weights), 3);
    n.ignore("output_sequence");  // The outputs' names say the same.
    x_ = time_first(n.input());
    hidden_ = n.has("hidden_size") ? n.integer("hidden_size")
                                   : n.shape(state_weights)[cell == Cell::quantized_lstm ? 1 : 2];
    const std::vector<std::string> usual{"Sigmoid", "Tanh", "Tanh"};
    functions_ = gate_functions(
        n, {usual.begin() + (cell == Cell::rnn ? 2 : 0), usual.end() - (cell == Cell::gru ? 1 : 0)},
        directions_);
  }

  Values run() {
    std::vector<Values> parts(1 + states());
    for (direction_ = 0; direction_ < directions_; ++direction_) {
      const Values results = run_direction();
      for (size_t i = 0; i < states(); ++i)
        parts[1 + i].push_back(graph_.reshape(results[i], {1, batch(), hidden_}));
      // An output that is not wanted still needs a value.
      parts[0].push_back(n_.wants_output(0) ? graph_.reshape(in_direction(results.back()),
                                                             {steps(), 1, batch(), hidden_})
                                            : graph_.reshape(results[0], {1, 1, batch(), hidden_}));
    }
    Values outputs;
    for (const Values& each : parts) {
      const size_t axis = outputs.empty() ? 1 : 0;
      Value whole = directions_ == 1 ? each[0] : concatenate(graph_, each, axis);
      if (is_batch_first_) whole = move_axis(graph_, whole, axis + 1, 0);
      outputs.push_back(convert(graph_, whole, n_.type().dtype));
    }
    return outputs;
  }

 private:
  bool is_lstm() const { return cell_ >= Cell::lstm; }
  size_t states() const { return is_lstm() ? 2 : 1; }
  const Expr& steps() const { return x_.type.shape[0]; }
  const Expr& batch() const { return x_.type.shape[1]; }
  Shape state_shape() const { return {batch(), hidden_}; }

  Value time_first(const Value& x) {
    return convert(graph_, is_batch_first_ ? move_axis(graph_, x, 0, 1) : x,
                   working_type(x.type.dtype));
  }

  Value in_direction(const Value& rows) {
    return is_backward_[direction_] ? graph_.call(flip(rows.type, 0), {rows}) : rows;
  }

  /// This direction's row of `all`, from `first` on along its next axis.
  Value own_part(const Value& all, const Expr& first, const Expr& count) {
    return compute(graph_, "part", {all}, with(from(all.type.shape, 1), 0, count),
                   [&](const Operands& in, const Index& i) {
                     return in[0](joined({direction_}, with(i, 0, i[0] + first)));
                   });
  }

  /// Zeros if the input is left out. It has `rows` stretches of the hidden size for each direction.
  Value own_vector(Slot slot, std::string_view what, int64_t rows) {
    const Expr length = graph_.size(hidden_ * rows);
    if (!n_.has_input(slot))
      return graph_.call(full({length}, integer_constant(x_.type.dtype, 0)), {});
    return convert(graph_, own_part(n_.shaped_input(slot, what, {directions_, length}), 0, length),
                   x_.type.dtype);
  }

  /// `x` times the weights of `count` gates from `first` on.
  Value project(const Value& x, Slot slot, int64_t first, int64_t count) {
    const Expr& inner = x.type.shape.back();
    if (cell_ != Cell::quantized_lstm) {
      const Value all =
          n_.shaped_input(slot, "the weights", {directions_, hidden_ * gates_, inner});
      const Value own = own_part(all, hidden_ * first, hidden_ * count);
      return graph_.call(dense(x.type, own.type, {}), {x, own});
    }
    const Value all = n_.shaped_input(slot, "the weights", {directions_, inner, hidden_ * gates_});
    const auto own_parameter = [&](size_t input) {
      const Expr each = graph_.size(element_count(n_.shape(input)) / directions_);
      return own_part(graph_.reshape(n_.input(input), {directions_, each}), 0, each);
    };
    const size_t scale = first_scale + (slot == state_weights ? 2 : 0);
    return multiply_dynamically(graph_, x, own_part(all, 0, inner), own_parameter(scale),
                                own_parameter(scale + 1));
  }

  /// The input's share of each gate at each step, with all the biases that need not wait.
  Value hoisted() {
    const auto bias = [&](const Operands& in, const Index& i) {
      const Expr late = in[0]({i[0] + hidden_ * gates_});
      return in[0](i) +
             (resets_late_ ? select(less(i[0], hidden_ * 2), late, like(late, 0)) : late);
    };
    const Value sums = compute(graph_, "biases", {own_vector(biases, "the biases", 2 * gates_)},
                               {hidden_ * gates_}, bias);
    return apply(graph_, Op::add, project(in_direction(x_), input_weights, 0, gates_), sums);
  }

  /// The last states, and then the output in the order of the steps.
  Values run_direction() {
    Repetition repetition{.turns = steps(), .scanned = {hoisted()}};
    for (size_t slot = first_state; slot < first_state + states(); ++slot) {
      if (!n_.has_input(slot)) {
        repetition.carried.push_back(
            graph_.call(full(state_shape(), integer_constant(x_.type.dtype, 0)), {}));
        continue;
      }
      const Shape shape = is_batch_first_ ? Shape{batch(), directions_, hidden_}
                                          : Shape{directions_, batch(), hidden_};
      repetition.carried.push_back(
          own_part(time_first(n_.shaped_input(slot, "the initial state", shape)), 0, batch()));
    }
    if (n_.has_input(lengths)) {
      repetition.scanned.push_back(in_direction(valid_steps()));
      for (Value& state : repetition.carried) state = cleared_if_empty(state);
    }
    return repeat(graph_, repetition, [&](const Turn& turn) {
      Values next = is_lstm()            ? lstm_step(turn)
                    : cell_ == Cell::gru ? gru_step(turn)
                                         : rnn_step(turn);
      Value output = next[0];
      if (n_.has_input(lengths)) {
        const auto choose = [](const Index& x) {
          return select(x[0], x[1], x.size() > 2 ? x[2] : like(x[1], 0));
        };
        output = apply(graph_, "mask", {turn.rows[1], output}, choose);
        for (size_t i = 0; i < states(); ++i)
          next[i] = apply(graph_, "mask", {turn.rows[1], next[i], turn.carried[i]}, choose);
      }
      if (n_.wants_output(0)) next.push_back(output);
      return next;
    });
  }

  /// As in ONNX Runtime, a sequence of no steps ends in zeros.
  Value cleared_if_empty(const Value& state) {
    const Value counts = graph_.reshape(n_.input(lengths), {batch(), 1});
    return apply(graph_, "mask", {counts, state}, [](const Index& x) {
      return select(less(like(x[0], 0), x[0]), x[1], like(x[1], 0));
    });
  }

  /// `bool` [steps, batch, 1].
  Value valid_steps() {
    return compute(graph_, "valid_steps", {n_.shaped_input(lengths, "sequence_lens", {batch()})},
                   {steps(), batch(), 1}, [](const Operands& in, const Index& i) {
                     return less(i[0], cast(DType::i64, in[0]({i[1]})));
                   });
  }

  Expr function(size_t which, const Expr& x) const {
    return functions_[functions_.size() / directions_ * direction_ + which](x);
  }

  Expr gate(size_t which, const Expr& sum) const {
    if (!n_.has("clip")) return function(which, sum);
    return function(which, clip(sum, like(sum, -n_.real("clip")), like(sum, n_.real("clip"))));
  }

  /// The element of gate `number` in a tensor [batch, gates * hidden].
  Expr of_gate(const Operand& sums, int64_t number, const Index& i) const {
    return sums({i[0], hidden_ * number + i[1]});
  }

  Values rnn_step(const Turn& turn) {
    return {apply(graph_, "rnn_cell", {project(turn.carried[0], state_weights, 0, 1), turn.rows[0]},
                  [&](const Index& x) { return gate(0, x[0] + x[1]); })};
  }

  /// The gates are update, reset and hidden.
  Values gru_step(const Turn& turn) {
    const Value& state = turn.carried[0];
    Values args{state, turn.rows[0], project(state, state_weights, 0, resets_late_ ? 3 : 2)};
    const auto opening = [&](const Operands& in, int64_t number, const Index& i) {
      return gate(0, of_gate(in[1], number, i) + of_gate(in[2], number, i));
    };
    if (resets_late_) {
      args.push_back(own_vector(biases, "the biases", 2 * gates_));
    } else {
      const auto reset = [&](const Operands& in, const Index& i) {
        return opening(in, 1, i) * in[0](i);
      };
      args.push_back(
          project(compute(graph_, "gru_reset", args, state_shape(), reset), state_weights, 2, 1));
    }
    const auto element = [&](const Operands& in, const Index& i) {
      const Expr recalled =
          resets_late_ ? opening(in, 1, i) * (of_gate(in[2], 2, i) + in[3]({hidden_ * 5 + i[1]}))
                       : in[3](i);
      const Expr kept = opening(in, 0, i);
      return (1.0 - kept) * gate(1, of_gate(in[1], 2, i) + recalled) + kept * in[0](i);
    };
    return {compute(graph_, "gru_cell", args, state_shape(), element)};
  }

  /// The gates are input, output, forget and cell.
  Values lstm_step(const Turn& turn) {
    Values args{
        turn.carried[1],
        apply(graph_, Op::add, project(turn.carried[0], state_weights, 0, 4), turn.rows[0])};
    KernelBuilder k("lstm_cell");
    const Operand before = k.input("before", args[0].type);
    const Operand sums = k.input("sums", args[1].type);
    std::optional<Operand> peep;
    if (n_.has_input(peepholes))
      peep =
          k.input("peepholes", args.emplace_back(own_vector(peepholes, "the peepholes", 3)).type);
    const auto opening = [&](int64_t number, const Operand& cell, const Index& i) {
      const Expr sum = of_gate(sums, number, i);
      return gate(0, peep ? sum + (*peep)({hidden_ * number + i[1]}) * cell(i) : sum);
    };
    const Operand cell = k.map("cell", state_shape(), [&](const Index& i) {
      const Expr taken = opening(0, before, i);
      const Expr kept = n_.flag("input_forget") ? 1.0 - taken : opening(2, before, i);
      return kept * before(i) + taken * gate(1, of_gate(sums, 3, i));
    });
    const Operand state = k.map("state", state_shape(), [&](const Index& i) {
      return opening(1, cell, i) * function(2, cell(i));
    });
    return graph_.call_all(k.finish({state, cell}), args);
  }

  NodeImport& n_;
  Emitter& graph_;
  Cell cell_;
  int64_t gates_;
  bool is_batch_first_;
  std::vector<bool> is_backward_;  ///< For each direction.
  int64_t directions_;
  bool resets_late_;
  Value x_;  ///< [steps, batch, inputs], in the working type.
  Expr hidden_;
  std::vector<GateFunction> functions_;
  int64_t direction_ = 0;  ///< The one that is being emitted.
};

}  // namespace

void add_recurrent_operators(OperatorTable& table) {
  table["RNN"] = [](NodeImport& n) { return Layer(n, Cell::rnn).run(); };
  table["GRU"] = [](NodeImport& n) { return Layer(n, Cell::gru).run(); };
  table["LSTM"] = [](NodeImport& n) { return Layer(n, Cell::lstm).run(); };
  table["com.microsoft.DynamicQuantizeLSTM"] = [](NodeImport& n) {
    return Layer(n, Cell::quantized_lstm).run();
  };
}

}  // namespace hone::onnx
