#include "compiler/loops/loop_ir.h"

#include <fmt/core.h>

#include "compiler/kernel/text.h"

namespace hone {
namespace {

class Printer {
 public:
  std::string text;

  void block(const std::string& head, const Body& body) {
    line(head + " {");
    ++depth_;
    for (const Statement& statement : body) std::visit(*this, statement.is);
    --depth_;
    line("}");
  }

  void operator()(const Let& let) { line("let " + definition(let.variable, let.value)); }
  void operator()(const Assign& assign) {
    line("set " + definition(assign.variable, assign.value));
  }
  void operator()(const Write& write) {
    line(fmt::format("{}[{}] = {}{}", write.buffer, to_text(write.index), to_text(write.value),
                     write.mask ? " where " + to_text(*write.mask) : ""));
  }
  void operator()(const Prefetch& hint) {
    line(fmt::format("prefetch {} at byte {} into L{}", hint.buffer, to_text(hint.offset),
                     hint.cache));
  }
  void operator()(const FailIf& check) { line("fail if " + to_text(check.condition)); }
  void operator()(const Barrier&) { line("barrier"); }
  void operator()(const For& loop) {
    block(fmt::format("for {} < {}", loop.counter->name, to_text(loop.count)), loop.body);
  }
  void operator()(const Branch& branch) {
    block("if " + to_text(branch.condition), branch.then);
    if (!branch.otherwise.empty()) block("else", branch.otherwise);
  }

 private:
  static std::string definition(const Expr& variable, const Expr& value) {
    const std::string lanes = variable->lanes > 1 ? fmt::format("x{}", variable->lanes) : "";
    return fmt::format("{}: {}{} = {}", variable->name, to_string(variable->dtype), lanes,
                       to_text(value));
  }

  void line(const std::string& content) { text += std::string(2 * depth_, ' ') + content + "\n"; }

  size_t depth_ = 0;
};

}  // namespace

std::string to_text(const std::string& head, const Body& body) {
  Printer printer;
  printer.block(head, body);
  return printer.text;
}

std::string to_text(const LoopKernel& kernel) {
  Printer printer;
  for (const Buffer& buffer : kernel.buffers) {
    const char* where = buffer.scope == Buffer::Scope::argument ? "argument"
                        : buffer.scope == Buffer::Scope::shared ? "shared scratch at byte"
                                                                : "thread scratch at byte";
    printer.text += fmt::format("buffer {}: {} {}\n", buffer.name, where, to_text(buffer.position));
  }
  for (const Phase& phase : kernel.phases) {
    printer.block(fmt::format("parallel {} < {}", phase.task->name, to_text(phase.count)),
                  phase.body);
  }
  return printer.text;
}

}  // namespace hone
