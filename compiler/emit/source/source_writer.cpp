#include "compiler/emit/source/source_writer.h"

#include <fmt/format.h>

#include <utility>

namespace hone::gpu {

void SourceWriter::write(const Body& body) {
  for (const Statement& statement : body) write(statement);
}

void SourceWriter::write(const Statement& statement) {
  if (const auto* let = std::get_if<Let>(&statement.is)) {
    const std::string value = expression(let->value);
    line(fmt::format("{} {} = {};", declared_type(let->variable, true),
                     declare(let->variable->name), value));
  } else if (const auto* assign = std::get_if<Assign>(&statement.is)) {
    const Expr& target = assign->variable;
    registers_.insert(target->name);
    const std::string type =
        names_.contains(target->name) ? "" : declared_type(target, false) + " ";
    line(fmt::format("{}{} = {};", type, declare(target->name), expression(assign->value)));
  } else if (const auto* loop = std::get_if<For>(&statement.is)) {
    declare(loop->counter->name);
    block(loop_head(*loop), [&] { write(loop->body); });
  } else if (const auto* branch = std::get_if<Branch>(&statement.is)) {
    block(fmt::format("if ({})", expression(branch->condition)), [&] { write(branch->then); });
    if (!branch->otherwise.empty()) block("else", [&] { write(branch->otherwise); });
  } else if (const auto* barrier = std::get_if<Barrier>(&statement.is)) {
    write_barrier(*barrier);
  } else {
    write_store(std::get<Write>(statement.is));
  }
}

bool SourceWriter::is_lasting_quotient(const Expr& expr) const {
  if (expr->dtype != DType::i64 || expr->op < Op::div || expr->op > Op::trunc_mod) return false;
  bool lasts = true;
  for_each_node(expr, [&](const Expr& node) {
    lasts = lasts && node->op != Op::read && !registers_.contains(node->name);
  });
  return lasts;
}

/// A wide division is a long routine, and a driver does not merge the copies of one.
std::string SourceWriter::expression(const Expr& expr) {
  if (expr->op == Op::variable) return names_.at(expr->name);
  if (!is_lasting_quotient(expr)) return operation(expr);
  for (const auto& known : quotients_) {
    if (const auto found = known.find(expr); found != known.end()) return found->second;
  }
  const std::string value = operation(expr);
  const std::string name = declare(fmt::format("quotient {}", names_.size()));
  line(fmt::format("{} {} = {};", declared_type(expr, true), name, value));
  return quotients_.back()[expr] = name;
}

const std::string& SourceWriter::declare(const std::string& variable) {
  return names_.try_emplace(variable, fmt::format("v{}", names_.size())).first->second;
}

void SourceWriter::line(const std::string& content) {
  text_ += std::string(2 * quotients_.size(), ' ') + content + "\n";
}

void SourceWriter::block(const std::string& head, const std::function<void()>& write_body) {
  line(head + " {");
  quotients_.emplace_back();
  write_body();
  quotients_.pop_back();
  line("}");
}

std::string SourceWriter::take_text() {
  names_.clear();
  registers_.clear();
  return std::exchange(text_, {});
}

}  // namespace hone::gpu
