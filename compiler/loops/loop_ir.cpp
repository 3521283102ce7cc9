#include "compiler/loops/loop_ir.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "compiler/kernel/text.h"
#include "compiler/kernel/vector_expr.h"

namespace hone {
namespace {

/// As a kernel's text has it, but with bare names, and with no guard that always holds.
std::string text_of(const Expr& expr) {
  std::string text = to_text(rewrite(expr, [](const Expr& node) {
    std::vector<Expr> args = node->args;
    if (node->op == Op::address && !args.empty())
      return load("&" + node->name, node->dtype, {cast(DType::i64, args[0])});
    if (node->op != Op::read || args.empty()) return node;
    args.erase(std::remove(args.begin() + 1, args.end(), boolean(true)), args.end());
    return Expr({.op = Op::load,
                 .dtype = node->dtype,
                 .lanes = node->lanes,
                 .name = node->name,
                 .args = args});
  }));
  std::erase(text, '`');
  return text;
}

struct Heading {
  std::string operator()(const Let& let) const {
    return "let " + definition(let.variable, let.value);
  }
  std::string operator()(const Assign& assign) const {
    return "set " + definition(assign.variable, assign.value);
  }
  std::string operator()(const Write& write) const {
    return fmt::format("{}[{}] = {}{}", write.buffer, text_of(write.index), text_of(write.value),
                       write.mask ? " where " + text_of(*write.mask) : "");
  }
  std::string operator()(const Prefetch& hint) const {
    return fmt::format("prefetch {} at byte {} into L{}", hint.buffer, text_of(hint.offset),
                       hint.cache);
  }
  std::string operator()(const FailIf& check) const {
    return "fail if " + text_of(check.condition);
  }
  std::string operator()(const Barrier& barrier) const {
    return barrier.orders_global_memory ? "barrier, for global memory too" : "barrier";
  }
  std::string operator()(const Assembly& assembly) const {
    std::vector<Expr> all = assembly.results;
    all.insert(all.end(), assembly.registers.begin(), assembly.registers.end());
    all.insert(all.end(), assembly.operands.begin(), assembly.operands.end());
    std::string text = assembly.text;
    for (size_t i = all.size(); i-- > 0;) {
      const std::string mark = fmt::format("${}", i);
      for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark))
        text.replace(at, mark.size(), text_of(all[i]));
    }
    return "asm " + text;
  }
  std::string operator()(const For& loop) const {
    return fmt::format("for {} < {}{}{}", loop.counter->name, text_of(loop.count),
                       loop.unroll == 1 ? "" : fmt::format(", unroll {}", loop.unroll),
                       loop.double_buffers ? ", double buffer" : "");
  }
  std::string operator()(const Branch& branch) const { return "if " + text_of(branch.condition); }

  static std::string definition(const Expr& variable, const Expr& value) {
    const std::string lanes = variable->lanes > 1 ? fmt::format("x{}", variable->lanes) : "";
    return fmt::format("{}: {}{} = {}", variable->name, to_string(variable->dtype), lanes,
                       text_of(value));
  }
};

std::string block_text(const std::string& heading, const Body& body, const std::string& indent) {
  const std::string inner = indent + "  ";
  std::string text = indent + heading + " {\n";
  for (const Statement& statement : body) {
    if (const auto* loop = std::get_if<For>(&statement.is)) {
      text += block_text(heading_of(statement), loop->body, inner);
    } else if (const auto* branch = std::get_if<Branch>(&statement.is)) {
      text += block_text(heading_of(statement), branch->then, inner);
      if (!branch->otherwise.empty()) text += block_text("else", branch->otherwise, inner);
    } else {
      text += inner + heading_of(statement) + "\n";
    }
  }
  return text + indent + "}\n";
}

std::string declaration(const Buffer& buffer) {
  constexpr std::array scopes{"input", "output", "scratch", "thread scratch", "shared"};
  return fmt::format("{} {}: {}[{}]{}\n", scopes.at(static_cast<size_t>(buffer.scope)), buffer.name,
                     to_string(buffer.dtype), text_of(buffer.elements),
                     buffer.offset ? " at byte " + text_of(*buffer.offset) : "");
}

std::string declaration(const TensorMap& map) {
  std::vector<std::string> axes;
  for (size_t i = 0; i < map.extents.size(); ++i) {
    axes.push_back(fmt::format("{} of {} every {} bytes", map.box[i], text_of(map.extents[i]),
                               text_of(i == 0 ? map.element_bytes : map.strides[i - 1])));
  }
  return fmt::format("map {}: {}[{}]\n", map.name, map.buffer, fmt::join(axes, ", "));
}

std::string phase_text(const Phase& phase) {
  std::string text;
  std::string heading = fmt::format("{} {} < {}", phase.block ? "launch" : "parallel",
                                    phase.task->name, text_of(phase.count));
  if (phase.block) {
    for (const Buffer& buffer : phase.block->shared) text += declaration(buffer);
    for (const TensorMap& map : phase.block->tensor_maps) text += declaration(map);
    heading += fmt::format(", {} < {}", phase.block->thread->name, phase.block->threads);
  }
  if (phase.runs_if)
    heading +=
        fmt::format(", {} {}", phase.runs_if->is_set ? "if" : "unless", phase.runs_if->buffer);
  return text + block_text(heading, phase.body, "");
}

}  // namespace

std::vector<std::string> arguments_of(const LoopKernel& kernel) {
  std::vector<std::string> names;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.is_argument()) names.push_back(buffer.name);
  }
  return names;
}

std::string heading_of(const Statement& statement) { return std::visit(Heading(), statement.is); }

std::string to_text(const LoopKernel& kernel) {
  std::string text;
  for (const Buffer& buffer : kernel.buffers) text += declaration(buffer);
  for (const Phase& phase : kernel.phases) text += phase_text(phase);
  return text;
}

}  // namespace hone
