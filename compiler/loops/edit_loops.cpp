#include "compiler/loops/edit_loops.h"

#include <algorithm>
#include <utility>

#include "runtime/base/error.h"

namespace hone {
namespace {

/// LLVM takes seconds for a body of this many copies.
constexpr int64_t most_copies = 4096;

/// `body` may be const.
void visit_statements(auto& body, const auto& visitor) {
  for (auto& statement : body) {
    if (auto* loop = std::get_if<For>(&statement.is)) visit_statements(loop->body, visitor);
    if (auto* branch = std::get_if<Branch>(&statement.is)) {
      visit_statements(branch->then, visitor);
      visit_statements(branch->otherwise, visitor);
    }
    visitor(statement);
  }
}

/// Copies statements, giving every value and counter that they define a new name.
class Unroller {
 public:
  Body copy(const Body& body) {
    Body outer = std::exchange(body_, {});
    append(body);
    return std::exchange(body_, std::move(outer));
  }

  void operator()(const Let& let) { define(let.variable, renamed(let.value)); }
  void operator()(Assign assign) {
    assign.value = renamed(assign.value);
    body_.push_back({std::move(assign)});
  }
  void operator()(Write write) {
    write.index = renamed(write.index);
    write.value = renamed(write.value);
    if (write.mask) write.mask = renamed(*write.mask);
    body_.push_back({std::move(write)});
  }
  void operator()(Prefetch hint) {
    hint.offset = renamed(hint.offset);
    body_.push_back({std::move(hint)});
  }
  void operator()(const FailIf& check) { body_.push_back({FailIf{renamed(check.condition)}}); }
  void operator()(const Barrier& barrier) { body_.push_back({barrier}); }
  void operator()(const Branch& branch) {
    Branch copied{renamed(branch.condition), copy(branch.then), copy(branch.otherwise)};
    body_.push_back({std::move(copied)});
  }

  void operator()(const For& loop) {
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

 private:
  void append(const Body& body) {
    for (const Statement& statement : body) std::visit(*this, statement.is);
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
    return Expr({.op = Op::variable,
                 .dtype = variable->dtype,
                 .lanes = variable->lanes,
                 .name = fmt::format("{}.{}", variable->name, names_made_++)});
  }

  Expr renamed(const Expr& expr) const { return substitute(expr, names_); }

  Body body_;
  Bindings names_;
  int64_t names_made_ = 0;
};

struct BufferRenamer {
  void operator()(Let& let) const { in(let.value); }
  void operator()(Assign& assign) const { in(assign.value); }
  void operator()(Write& write) const {
    rename(write.buffer, names);
    in(write.index);
    in(write.value);
    if (write.mask) in(*write.mask);
  }
  void operator()(Prefetch& hint) const {
    rename(hint.buffer, names);
    in(hint.offset);
  }
  void operator()(FailIf& check) const { in(check.condition); }
  void operator()(Barrier&) const {}
  void operator()(For& loop) const { in(loop.count); }
  void operator()(Branch& branch) const { in(branch.condition); }

  void in(Expr& expr) const {
    expr = rewrite(expr, [&](const Expr& node) {
      if (node->op != Op::read && node->op != Op::gather) return node;
      Expr::Node renamed = *node.operator->();
      rename(renamed.name, names);
      return Expr(std::move(renamed));
    });
  }

  const Renaming& names;
};

}  // namespace

void rename_buffers(Body& body, const Renaming& names) {
  visit_statements(body, [&](Statement& each) { std::visit(BufferRenamer{names}, each.is); });
}

void for_each_statement(const Body& body, const std::function<void(const Statement&)>& visitor) {
  visit_statements(body, visitor);
}

void for_each_statement(LoopKernel& kernel, const std::function<void(Statement&)>& visitor) {
  for (Phase& phase : kernel.phases) visit_statements(phase.body, visitor);
}

LoopKernel unroll_loops(LoopKernel kernel) {
  Unroller unroller;
  for (Phase& phase : kernel.phases) phase.body = unroller.copy(phase.body);
  return kernel;
}

}  // namespace hone
