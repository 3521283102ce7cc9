#include "compiler/loops/index_ranges.h"

#include <algorithm>

#include "compiler/loops/edit_loops.h"
#include "runtime/target/target.h"

namespace hone {

IndexRanges::IndexRanges(const LoopKernel& kernel, const Phase& launch) {
  for (const std::string& size : kernel.sizes) ranges_[size] = {0, Gpu::most_blocks};
  const ThreadBlock& block = launch.block.value();
  declare_counter(launch.task, minimum(launch.count, Gpu::most_blocks));
  declare_counter(block.thread, block.threads);
}

bool IndexRanges::is_bounded(const Expr& index) const {
  if (index->dtype != DType::i64 || index->lanes != 1 || index->op == Op::read) return false;
  if (index->op == Op::variable) return ranges_.contains(index->name);
  const Interval range = bounds_of(index, ranges_);
  return range.low != Interval{}.low && range.high != Interval{}.high &&
         std::ranges::all_of(index->args, [&](const Expr& arg) { return is_bounded(arg); });
}

void IndexRanges::declare_counter(const Expr& counter, const Expr& count) {
  ranges_.erase(counter->name);
  if (is_bounded(count))
    ranges_[counter->name] = {0, std::max<int64_t>(bounds_of(count, ranges_).high - 1, 0)};
}

void IndexRanges::declare(const Statement& statement) {
  if (const auto* loop = std::get_if<For>(&statement.is))
    declare_counter(loop->counter, loop->count);
  if (const auto* let = std::get_if<Let>(&statement.is)) {
    ranges_.erase(let->variable->name);
    if (is_bounded(let->value)) ranges_[let->variable->name] = bounds_of(let->value, ranges_);
  }
}

Expr IndexRanges::settle(const Expr& expr) const {
  return rewrite(expr, [&](const Expr& node) {
    const Op op = node->op;
    const bool may_settle =
        op == Op::div || op == Op::mod || op == Op::min || op == Op::max || is_comparison(op);
    return may_settle && is_bounded(node[0]) && is_bounded(node[1]) ? simplify(node, ranges_)
                                                                    : node;
  });
}

void IndexRanges::settle(Body& body) {
  for (Statement& statement : body) {
    change_operands(statement, [&](const Expr& operand) { return settle(operand); });
    declare(statement);
    if (auto* loop = std::get_if<For>(&statement.is)) settle(loop->body);
    if (auto* branch = std::get_if<Branch>(&statement.is)) {
      settle(branch->then);
      settle(branch->otherwise);
    }
  }
}

}  // namespace hone
