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

std::string SourceWriter::expression(const Expr& expr) {
  return expr->op == Op::variable ? names_.at(expr->name) : operation(expr);
}

const std::string& SourceWriter::declare(const std::string& variable) {
  return names_.try_emplace(variable, fmt::format("v{}", names_.size())).first->second;
}

void SourceWriter::line(const std::string& content) {
  text_ += std::string(2 * depth_, ' ') + content + "\n";
}

void SourceWriter::block(const std::string& head, const std::function<void()>& write_body) {
  line(head + " {");
  ++depth_;
  write_body();
  --depth_;
  line("}");
}

std::string SourceWriter::take_text() {
  names_.clear();
  return std::exchange(text_, {});
}

}  // namespace hone::gpu
