#include "compiler/loops/passes/double_buffer.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/simplify.h"
#include "compiler/loops/edit_loops.h"
#include "compiler/loops/index_ranges.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

struct Step {
  Body fetch;
  Body put;
  Body use;
};

bool writes(const Statement& statement) {
  return std::ranges::any_of(buffers_used({statement}), [](const auto& use) { return use.second; });
}

Step split(const Body& body) {
  const auto barrier = std::ranges::find_if(body, is_barrier);
  HONE_CHECK(body.end() - barrier >= 2 && is_barrier(body.back()));
  const auto first_write = std::find_if(body.begin(), barrier, writes);
  return {{body.begin(), first_write}, {first_write, barrier}, {barrier + 1, body.end() - 1}};
}

void append(Body& body, const Body& more) { body.insert(body.end(), more.begin(), more.end()); }

void substitute_in(Body& body, const Bindings& bindings) {
  for_each_statement(body, [&](Statement& statement) {
    change_operands(statement, [&](const Expr& operand) { return substitute(operand, bindings); });
  });
}

/// Fetches and puts the first step, if there is one, under names of its own. Most tests for the end
/// of the reduction cannot fail in it.
Body first_step(const Step& step, const For& loop, IndexRanges ranges) {
  Body body = step.fetch;
  append(body, step.put);
  Bindings names{{loop.counter->name, 0}};
  const auto rename = [&](Expr& variable) {
    const Expr renamed = with_name(variable, variable->name + ".first");
    names.emplace(variable->name, renamed);
    variable = renamed;
  };
  for_each_statement(body, [&](Statement& statement) {
    if (auto* let = std::get_if<Let>(&statement.is)) rename(let->variable);
    if (auto* assign = std::get_if<Assign>(&statement.is)) rename(assign->variable);
    if (auto* inner = std::get_if<For>(&statement.is)) rename(inner->counter);
  });
  substitute_in(body, names);
  ranges.settle(body);
  body.push_back({Barrier{}});
  const Expr has_steps = ranges.settle(less(0, loop.count));
  return has_steps.as_integer() == 1 ? body : Body{{Branch{has_steps, body}}};
}

/// A constant term stays outermost, where an address mode adds it.
Expr shifted(const Expr& index, const Expr& start) {
  if (index.as_integer()) return start + index;
  if (index->op == Op::add && index[1].as_integer()) return index[0] + start + index[1];
  return index + start;
}

/// Moves the accesses of `body` to `buffer` into its half number `half`, which is 0 or 1.
void move_to_half(Body& body, const Buffer& buffer, const Expr& half, const std::string& name) {
  const Expr start = variable(name);
  const auto moved = [&](const Expr& index, const Expr& value) {
    HONE_CHECK(buffer.elements->integer % value->lanes == 0);
    return shifted(index, start);
  };
  const auto move_read = [&](const Expr& node) {
    if (node->op != Op::read || node->name != buffer.name) return node;
    return node.with_args({moved(node[0], node), node[1], node[2]});
  };
  for_each_statement(body, [&](Statement& statement) {
    change_operands(statement, [&](const Expr& operand) { return rewrite(operand, move_read); });
    auto* write = std::get_if<Write>(&statement.is);
    if (write != nullptr && write->buffer == buffer.name)
      write->index = moved(write->index, write->value);
  });
  body.insert(body.begin(), {Let{start, half * buffer.elements}});
}

/// What takes the place of `loop`.
Body overlap_steps(const For& loop, const IndexRanges& ranges, std::vector<Buffer>& shared) {
  Step step = split(loop.body);
  const Expr& counter = loop.counter;
  Body result = first_step(step, loop, ranges);

  const Expr next = with_name(counter, counter->name + ".next");
  substitute_in(step.fetch, {{counter->name, next}});
  substitute_in(step.put, {{counter->name, next}});
  for (const auto& [name, is_written] : buffers_used(step.put)) {
    if (!is_written) continue;
    const auto buffer = std::ranges::find(shared, name, &Buffer::name);
    HONE_CHECK(buffer != shared.end());
    move_to_half(step.use, *buffer, counter % 2, name + ".used");
    move_to_half(step.put, *buffer, (counter + 1) % 2, name + ".filled");
    buffer->elements = 2 * buffer->elements->integer;
  }

  // The last step fetches itself again, which is cheaper than a branch in every step. Of two steps,
  // both fetch the second, so LLVM can move that out of the loop.
  const Expr last = simplify(maximum(loop.count - 1, 0));
  Body body{{Let{next, last.as_integer() == 1 ? last : minimum(counter + 1, last)}}};
  for (const Body* part : {&step.fetch, &step.use, &step.put}) append(body, *part);
  body.push_back({Barrier{}});
  result.push_back({For{counter, loop.count, std::move(body)}});
  return result;
}

Body overlap_marked_loops(Body body, IndexRanges& ranges, std::vector<Buffer>& shared) {
  Body result;
  for (Statement& statement : body) {
    ranges.declare(statement);
    auto* loop = std::get_if<For>(&statement.is);
    if (loop != nullptr && loop->double_buffers) {
      append(result, overlap_steps(*loop, ranges, shared));
      continue;
    }
    if (loop != nullptr) loop->body = overlap_marked_loops(std::move(loop->body), ranges, shared);
    if (auto* branch = std::get_if<Branch>(&statement.is)) {
      branch->then = overlap_marked_loops(std::move(branch->then), ranges, shared);
      branch->otherwise = overlap_marked_loops(std::move(branch->otherwise), ranges, shared);
    }
    result.push_back(std::move(statement));
  }
  return result;
}

}  // namespace

LoopKernel double_buffer(const LoopKernel& kernel) {
  LoopKernel result = kernel;
  for (Phase& phase : result.phases) {
    IndexRanges ranges(kernel, phase);
    phase.body = overlap_marked_loops(std::move(phase.body), ranges, phase.block.value().shared);
  }
  return result;
}

}  // namespace hone
