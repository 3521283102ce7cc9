#include "compiler/loops/passes/keep_in_registers.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/edit_loops.h"

namespace hone {
namespace {

constexpr size_t most_rows = 16;

struct Access {
  std::string buffer;
  Expr index;
  int lanes;
  bool is_plain;  ///< It is a row, with no guard or mask.
};

Access access_of(const Write& write) {
  return {write.buffer, write.index, write.value->lanes, !write.mask && write.index->lanes == 1};
}

Access access_of(const Expr& read) {
  return {read->name, read[0], read->lanes,
          read->op == Op::read && read[1] == boolean(true) && read[2] == boolean(true)};
}

bool is_access(const Expr& node) { return node->op == Op::read || node->op == Op::gather; }

/// A loop's accesses, and which of their places are the same in every iteration.
class Places {
 public:
  explicit Places(For loop) : moving_{loop.counter->name} {
    for_each_statement(loop.body, [&](Statement& statement) {
      if (const auto* assign = std::get_if<Assign>(&statement.is))
        moving_.insert(assign->variable->name);
      if (const auto* inner = std::get_if<For>(&statement.is)) moving_.insert(inner->counter->name);
      if (const auto* write = std::get_if<Write>(&statement.is)) all_.push_back(access_of(*write));
      change_operands(statement, [&](const Expr& operand) {
        for_each_node(operand, [&](const Expr& node) {
          if (is_access(node)) all_.push_back(access_of(node));
        });
        return operand;
      });
    });
    for_each_statement(std::as_const(loop.body), [&](const Statement& statement) {
      const auto* let = std::get_if<Let>(&statement.is);
      if (let == nullptr) return;
      if (const std::optional<Expr> value = fixed(let->value)) {
        values_.emplace(let->variable->name, *value);
      } else {
        moving_.insert(let->variable->name);
      }
    });
  }

  /// The same index in names from outside the loop.
  std::optional<Expr> fixed(const Expr& index) const {
    constexpr int most_operations = 50;
    bool is_fixed = index->dtype == DType::i64 && index->lanes == 1;
    for_each_node(index, [&](const Expr& node) {
      is_fixed = is_fixed && node->op < Op::tuple && !moving_.contains(node->name);
    });
    if (!is_fixed) return std::nullopt;
    const Expr whole = rewrite(index, [&](const Expr& node) {
      const auto found = values_.find(node->name);
      return found == values_.end() ? node : found->second;
    });
    return whole->operations <= most_operations ? std::optional(whole) : std::nullopt;
  }

  std::optional<int64_t> distance(const Access& from, const Access& to) const {
    const std::optional<Expr> first = fixed(from.index);
    const std::optional<Expr> second = fixed(to.index);
    if (!first || !second) return std::nullopt;
    const Polynomial gap = Polynomial(*second) - Polynomial(*first);
    return gap.is_constant() ? std::optional(gap.constant()) : std::nullopt;
  }

  bool is_same(const Access& row, const Access& other) const {
    return other.buffer == row.buffer && other.is_plain && other.lanes == row.lanes &&
           distance(row, other) == 0;
  }

  /// Whether each access is either of just that row, or of none of it.
  bool stands_apart(const Access& row) const {
    return std::ranges::all_of(all_, [&](const Access& other) {
      if (other.buffer != row.buffer || is_same(row, other)) return true;
      const std::optional<int64_t> gap = distance(row, other);
      return gap && (*gap >= row.lanes || *gap <= -other.lanes);
    });
  }

 private:
  std::set<std::string> moving_;
  Bindings values_;
  std::vector<Access> all_;
};

class Keeper {
 public:
  explicit Keeper(const LoopKernel& kernel) : kernel_(kernel) {}

  void change(Statement& statement) {
    auto* loop = std::get_if<For>(&statement.is);
    if (loop == nullptr) return;
    const Places places(*loop);
    Body before;
    Body after;
    for (size_t i = 0; i < loop->body.size() && before.size() < most_rows; ++i) {
      const auto* write = std::get_if<Write>(&loop->body[i].is);
      if (write == nullptr) continue;
      const Access row = access_of(*write);
      if (!places.is_same(row, row) || !places.stands_apart(row)) continue;
      const Expr reg({.op = Op::variable,
                      .dtype = write->value->dtype,
                      .lanes = row.lanes,
                      .name = fmt::format("kept.{}", registers_++)});
      // The index may not have been checked yet.
      const Expr index = places.fixed(row.index).value();
      const Expr& elements =
          std::ranges::find(kernel_.buffers, row.buffer, &Buffer::name)->elements;
      const Expr is_inside = less_equal(0, index) & less_equal(index, elements - row.lanes);
      before.push_back({Assign{reg, read(row.buffer, reg->dtype, row.lanes, index, {is_inside})}});
      after.push_back({Branch{is_inside, {{Write{row.buffer, index, reg}}}}});
      replace(row, reg, places, loop->body);
    }
    if (before.empty()) return;
    const Expr runs = less(0, loop->count);
    before.push_back(std::move(statement));
    before.insert(before.end(), after.begin(), after.end());
    statement = {Branch{runs, std::move(before)}};
  }

 private:
  static void replace(const Access& row, const Expr& reg, const Places& places, Body& body) {
    for_each_statement(body, [&](Statement& statement) {
      change_operands(statement, [&](const Expr& operand) {
        return rewrite(operand, [&](const Expr& node) {
          return is_access(node) && places.is_same(row, access_of(node)) ? reg : node;
        });
      });
      const auto* write = std::get_if<Write>(&statement.is);
      if (write != nullptr && places.is_same(row, access_of(*write)))
        statement = {Assign{reg, write->value}};
    });
  }

  const LoopKernel& kernel_;
  int registers_ = 0;
};

}  // namespace

LoopKernel keep_in_registers(const LoopKernel& kernel) {
  LoopKernel result = kernel;
  Keeper keeper(kernel);
  for_each_statement(result, [&](Statement& statement) { keeper.change(statement); });
  return result;
}

}  // namespace hone
