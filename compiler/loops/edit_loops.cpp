#include "compiler/loops/edit_loops.h"

#include <utility>

namespace hone {
namespace {

// In these two, the first argument may be const.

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

void visit_operands(auto& statement, const auto& visitor) {
  if (auto* let = std::get_if<Let>(&statement.is)) visitor(let->value);
  if (auto* assign = std::get_if<Assign>(&statement.is)) visitor(assign->value);
  if (auto* write = std::get_if<Write>(&statement.is)) {
    visitor(write->index);
    visitor(write->value);
    if (write->mask) visitor(*write->mask);
  }
  if (auto* hint = std::get_if<Prefetch>(&statement.is)) visitor(hint->offset);
  if (auto* check = std::get_if<FailIf>(&statement.is)) visitor(check->condition);
  if (auto* assembly = std::get_if<Assembly>(&statement.is)) {
    for (auto& operand : assembly->operands) visitor(operand);
  }
  if (auto* loop = std::get_if<For>(&statement.is)) visitor(loop->count);
  if (auto* branch = std::get_if<Branch>(&statement.is)) visitor(branch->condition);
}

bool names_buffer(const Expr& expr) {
  return expr->op == Op::read || expr->op == Op::gather || expr->op == Op::address;
}

void note_reads(const Expr& expr, std::map<std::string, bool>& used) {
  if (names_buffer(expr)) used.try_emplace(expr->name, false);
  for (const Expr& arg : expr->args) note_reads(arg, used);
}

}  // namespace

void for_each_statement(LoopKernel& kernel, const std::function<void(Statement&)>& visitor) {
  for (Phase& phase : kernel.phases) visit_statements(phase.body, visitor);
}

void for_each_statement(Body& body, const std::function<void(Statement&)>& visitor) {
  visit_statements(body, visitor);
}

void for_each_statement(const Body& body, const std::function<void(const Statement&)>& visitor) {
  visit_statements(body, visitor);
}

void change_operands(Statement& statement, const std::function<Expr(const Expr&)>& change) {
  visit_operands(statement, [&](Expr& operand) { operand = change(operand); });
}

std::map<std::string, bool> buffers_used(const Body& body) {
  std::map<std::string, bool> used;
  visit_statements(body, [&](const Statement& statement) {
    visit_operands(statement, [&](const Expr& operand) { note_reads(operand, used); });
    if (const auto* write = std::get_if<Write>(&statement.is)) used[write->buffer] = true;
    if (const auto* hint = std::get_if<Prefetch>(&statement.is))
      used.try_emplace(hint->buffer, false);
  });
  return used;
}

void rename_buffers(Body& body, const Renaming& names) {
  const auto renamed = [&](const Expr& node) {
    const auto found = names_buffer(node) ? names.find(node->name) : names.end();
    return found == names.end() ? node : with_name(node, found->second);
  };
  visit_statements(body, [&](Statement& statement) {
    change_operands(statement, [&](const Expr& operand) { return rewrite(operand, renamed); });
    if (auto* write = std::get_if<Write>(&statement.is)) rename(write->buffer, names);
    if (auto* hint = std::get_if<Prefetch>(&statement.is)) rename(hint->buffer, names);
  });
}

}  // namespace hone
