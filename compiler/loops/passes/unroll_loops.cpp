#include "compiler/loops/passes/unroll_loops.h"

#include <algorithm>
#include <utility>

#include "compiler/loops/edit_loops.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// LLVM takes seconds for a body of this many copies.
constexpr int64_t most_copies = 4096;

/// Copies statements, giving every value and counter that they define a new name.
class Unroller {
 public:
  Body copy(const Body& body) {
    Body outer = std::exchange(body_, {});
    append(body);
    return std::exchange(body_, std::move(outer));
  }

 private:
  void append(const Body& body) {
    for (const Statement& statement : body) {
      if (const auto* let = std::get_if<Let>(&statement.is)) {
        define(let->variable, renamed(let->value));
      } else if (const auto* loop = std::get_if<For>(&statement.is)) {
        unroll(*loop);
      } else if (const auto* branch = std::get_if<Branch>(&statement.is)) {
        Branch copied{renamed(branch->condition), copy(branch->then), copy(branch->otherwise)};
        body_.push_back({std::move(copied)});
      } else {
        change_operands(body_.emplace_back(statement),
                        [&](const Expr& operand) { return renamed(operand); });
      }
    }
  }

  void unroll(const For& loop) {
    const std::optional<int64_t> known = loop.count.as_integer();
    const int64_t copies = std::min(loop.unroll, std::max<int64_t>(known.value_or(loop.unroll), 1));
    if (copies < 1 || copies > most_copies) {
      throw InputError("the loop {} cannot be unrolled {} times; the most is {}",
                       loop.counter->name, loop.unroll, most_copies);
    }
    if (loop.unroll == 1) {
      repeat(loop, renamed(loop.count), 1, 0);
    } else if (known) {
      const int64_t trips = *known / copies;
      if (trips > 1) repeat(loop, trips, copies, 0);
      for (int64_t i = trips > 1 ? trips * copies : 0; i < *known; ++i) iterate(loop, i);
    } else {
      // The count may read a register that the body sets.
      const Expr count = define(loop.counter, maximum(renamed(loop.count), 0));
      repeat(loop, count / copies, copies, 0);
      repeat(loop, count % copies, 1, count - count % copies);
    }
  }

  /// A loop that runs `copies` iterations of `loop` in each trip, from the iteration `first` on.
  void repeat(const For& loop, const Expr& trips, int64_t copies, const Expr& first) {
    const Expr trip = new_name(loop.counter);
    Body outer = std::exchange(body_, {});
    for (int64_t i = 0; i < copies; ++i) iterate(loop, first + trip * copies + i);
    Body inner = std::exchange(body_, std::move(outer));
    body_.push_back({For{trip, trips, std::move(inner)}});
  }

  void iterate(const For& loop, const Expr& counter) {
    define(loop.counter, counter);
    append(loop.body);
  }

  Expr define(const Expr& variable, const Expr& value) {
    Expr name = new_name(variable);
    body_.push_back({Let{name, value}});
    return names_[variable->name] = name;
  }

  Expr new_name(const Expr& variable) {
    return with_name(variable, fmt::format("{}.{}", variable->name, names_made_++));
  }

  Expr renamed(const Expr& expr) const { return substitute(expr, names_); }

  Body body_;
  Bindings names_;
  int64_t names_made_ = 0;
};

bool has_loop_to_unroll(const Body& body) {
  bool found = false;
  for_each_statement(body, [&](const Statement& statement) {
    const auto* loop = std::get_if<For>(&statement.is);
    found = found || (loop != nullptr && loop->unroll != 1);
  });
  return found;
}

}  // namespace

LoopKernel unroll_loops(const LoopKernel& kernel) {
  LoopKernel result = kernel;
  for (Phase& phase : result.phases) {
    if (has_loop_to_unroll(phase.body)) phase.body = Unroller().copy(phase.body);
  }
  return result;
}

}  // namespace hone
