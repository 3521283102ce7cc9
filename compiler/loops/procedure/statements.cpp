#include "compiler/loops/procedure/statements.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/span.h"
#include "compiler/schedule/schedule.h"
#include "runtime/base/limits.h"

namespace hone::procedure {
namespace {

using Kind = Step::Kind;

bool has_barrier(const Step& loop) {
  bool found = false;
  for_each_step(loop.body, [&](const Step& step) { found = found || step.kind == Kind::barrier; });
  return found;
}

bool is_any_number(const Expr& term) {
  return std::ranges::any_of(loads_of(term),
                             [](const Expr& data) { return data->dtype == DType::i64; });
}

/// One assignment for each scalar from outside the loop that it changes.
std::vector<const Step*> sums_of(const Step& loop) {
  std::set<std::string> seen = names_declared({.steps = loop.body});
  std::vector<const Step*> sums;
  for_each_step(loop.body, [&](const Step& step) {
    if (step.kind == Kind::assign && step.operands[0]->op == Op::variable &&
        seen.insert(step.operands[0]->name).second)
      sums.push_back(&step);
  });
  return sums;
}

Combiner combiner_of(Op op) {
  return op == Op::add   ? Combiner::sum
         : op == Op::mul ? Combiner::prod
         : op == Op::min ? Combiner::min
                         : Combiner::max;
}

}  // namespace

void Statements::lower(std::span<const Step> steps) {
  for (const Step& step : steps) {
    if (++lowered_ > limits::loop_statements)
      throw IllegalSchedule("unrolled, the loops have more than {} statements",
                            limits::loop_statements);
    values_.begin_statement();
    lower(step);
  }
}

void Statements::lower(const Step& step) {
  const std::vector<Expr>& operands = step.operands;
  switch (step.kind) {
    case Kind::let:
    case Kind::var:
    case Kind::array:
      return declare(step);
    case Kind::assign:
      return values_.assign(operands[0], values_.value(operands[1]));
    case Kind::loop:
      return loop(step);
    case Kind::branch:
      return branch(step);
    case Kind::fail:
      return values_.fail_if(values_.value(operands[0]));
    case Kind::barrier:
      if (!machine_.is_gpu()) throw InputError("loops with a barrier need a GPU");
      return builder_.add({Barrier{.orders_global_memory = true}});
    case Kind::prefetch:
      if (machine_.is_gpu()) return;
      return builder_.add({Prefetch{values_.array(step.name).buffer, values_.value(operands[0]),
                                    static_cast<int>(operands[1]->integer)}});
  }
}

void Statements::declare(const Step& step) {
  if (const std::optional<Array> array = allocate_(step)) {
    if (step.kind == Kind::array) {
      if (step.is_cleared) clear(*array, 0, 1);
      return values_.define_array(step.name, *array);
    }
    const Expr initial = values_.value(step.operands[0]);
    values_.define_array(step.name, *array);
    return values_.assign(load(step.name, initial->dtype, {}), initial);
  }
  if (step.kind == Kind::let) return values_.define(step.name, step.operands[0]);
  const Expr initial = values_.value(step.operands[0]);
  values_.define_register(
      step.name, builder_.new_register(
                     math_.spread(initial, std::max(initial->lanes, values_.indices().lanes()))));
}

void Statements::clear(const Array& array, const Expr& first, int64_t stride) {
  Indices& indices = values_.indices();
  const Expr count = element_count(array.shape);
  const Expr zero = integer_constant(array.stored_as, 0);
  const auto fill = [&](const Expr& turns, const Expr& start, int64_t step, int lanes) {
    const Expr turn = builder_.new_index("zero", {0, Interval{}.high});
    const Expr from = indices.emit(array.start + start);
    builder_.add({For{turn,
                      indices.emit(turns),
                      {{Write{array.buffer, from + turn * step, broadcast(zero, lanes)}}}}});
  };
  if (machine_.lanes == 1) return fill(steps_in(count - first, stride), first, stride, 1);
  fill(count / machine_.lanes, 0, machine_.lanes, machine_.lanes);
  fill(count % machine_.lanes, count - count % machine_.lanes, 1, 1);
}

void Statements::branch(const Step& step) {
  Indices& indices = values_.indices();
  const bool is_explicit = step.operands[0]->lanes > 1;
  const Expr condition = values_.value(step.operands[0]);
  const Expr fact = is_explicit ? indices.unknown(condition) : values_.term(step.operands[0]);
  const auto then = [&] { indices.assuming(fact, [&] { lower(step.body); }); };
  const auto otherwise = [&] { indices.assuming(~fact, [&] { lower(step.otherwise); }); };
  if (is_explicit || condition->lanes == 1)
    return builder_.add({Branch{condition, builder_.collect(then), builder_.collect(otherwise)}});
  values_.with_lanes(condition, then);
  if (!step.otherwise.empty()) values_.with_lanes(math_.apply(Op::bit_not, condition), otherwise);
}

void Statements::loop(const Step& step) {
  Indices& indices = values_.indices();
  const Expr begin = values_.term(step.operands[0]);
  const Expr end = values_.term(step.operands[1]);
  if (indices.varies(begin) || indices.varies(end))
    throw InputError("the bounds of '{}' differ between the lanes of the vector loop around it",
                     step.name);
  Expr count = Polynomial(end - begin).to_expr();
  if (begin != 0 && is_any_number(count))  // The count of an empty loop could wrap around.
    count = indices.unknown(indices.emit(select(less(begin, end), count, 0)));
  const Step::Mark mark = ignores_marks_ ? Step::Mark::none : step.mark;
  const int64_t factor = simplify(step.operands[2]).as_integer().value_or(-1);
  const bool has_lanes = mark == Step::Mark::vector && machine_.lanes > 1;
  const int64_t lanes = !has_lanes ? 1 : factor == 0 ? machine_.lanes : factor;
  const int64_t copies = mark == Step::Mark::unroll ? factor : 1;
  constexpr int64_t most_lanes = limits::vector_bytes / 8;
  constexpr int64_t most_copies = 1024;
  if (lanes < 1 || lanes > most_lanes || !std::has_single_bit(static_cast<uint64_t>(lanes)))
    throw IllegalSchedule("the lanes of '{}' must be a power of two, up to {}", step.name,
                          most_lanes);
  if (copies < 1 || copies > most_copies)
    throw IllegalSchedule("'{}' can be unrolled from 1 to {} times", step.name, most_copies);

  // A thread whose check has failed must still come to each barrier.
  const Expr counter = indices.open_loop(count, !has_barrier(step));
  const Expr total = count.as_integer() && !machine_.is_gpu()
                         ? Expr(std::max<int64_t>(count->integer, 0))
                         : builder_.new_variable("count", 0);
  Body code = builder_.collect([&] {
    values_.define_term(step.name, begin == 0 ? counter : begin + counter);
    with_partial_sums(lanes > 1 ? sums_of(step) : std::vector<const Step*>(),
                      static_cast<int>(lanes),
                      [&] { iterate(step, counter, total, static_cast<int>(lanes), copies); });
  });
  const std::optional<Expr> fails = indices.close_loop();
  if (fails) values_.fail_if(*fails);
  if (total->op == Op::variable) {
    const Expr turns = indices.emit(count);
    const Expr whole = lanes * copies > 1 ? maximum(turns, 0) : turns;
    builder_.add({Let{total, fails && machine_.is_gpu() ? select(*fails, 0, whole) : whole}});
  }
  for (Statement& statement : code) builder_.add(std::move(statement));
}

void Statements::iterate(const Step& step, const Expr& counter, const Expr& total, int lanes,
                         int64_t copies) {
  const auto run_at = [&](const Expr& first) {
    values_.indices().place(counter, first, lanes);
    lower(step.body);
  };
  const auto repeat = [&](const Expr& turns, const Expr& first, int64_t each) {
    constexpr int64_t most_vectors_to_spell_out = 8;
    if (turns == 0) return;
    // Their places are then constant, so a loop around them can keep them in registers.
    if (lanes > 1 && step.body.size() <= 4 &&
        turns.as_integer().value_or(INT64_MAX) <= most_vectors_to_spell_out) {
      for (int64_t turn = 0; turn < turns->integer; ++turn)
        run_at(Polynomial(first + turn * lanes).to_expr());
      return;
    }
    const Expr turn = builder_.new_variable(step.name, 0);
    builder_.add({For{turn, turns, builder_.collect([&] {
                        for (int64_t copy = 0; copy < each; ++copy)
                          run_at(Polynomial(first + (turn * each + copy) * lanes).to_expr());
                      })}});
  };
  const int64_t width = lanes * copies;
  const auto bound = [&](const Expr& value) {
    return builder_.bind(total.as_integer() ? simplify(value) : value);
  };
  repeat(width == 1 ? total : bound(total / width), 0, copies);
  if (const Expr rest = width == 1 ? 0 : bound(total % width); rest != 0) {
    const Expr done = bound(total - rest);
    if (lanes == 1) return repeat(rest, done, 1);
    const Expr live =
        math_.apply(Op::less, lane_index(DType::i32, lanes), math_.convert(DType::i32, rest));
    values_.with_lanes(live, [&] { run_at(done); });
  }
}

void Statements::with_partial_sums(std::span<const Step* const> sums, int lanes,
                                   const std::function<void()>& work) {
  if (sums.empty()) return work();
  const Expr& place = sums[0]->operands[0];
  const Op op = sums[0]->operands[1]->op;
  const Expr parts = builder_.new_register(
      broadcast(identity_of(combiner_of(op), register_type(place->dtype)), lanes));
  values_.with_register(place->name, parts,
                        [&] { with_partial_sums(sums.subspan(1), lanes, work); });
  Expr folded = builder_.snapshot(parts);
  while (folded->lanes > 1) {
    std::vector<int> low(folded->lanes / 2);
    std::vector<int> high = low;
    std::iota(low.begin(), low.end(), 0);
    std::iota(high.begin(), high.end(), folded->lanes / 2);
    const Expr first = builder_.bind(shuffle_lanes(folded, folded, low));
    folded = math_.apply(op, first, builder_.bind(shuffle_lanes(folded, folded, high)));
  }
  values_.begin_statement();
  values_.assign(place, math_.apply(op, values_.value(place), folded));
}

}  // namespace hone::procedure
