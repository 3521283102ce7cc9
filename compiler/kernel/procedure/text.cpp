#include "compiler/kernel/text.h"

#include <fmt/format.h>

#include <array>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/spelling.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

std::string loop_head(const Step& loop) {
  const Expr& begin = loop.operands[0];
  const Expr& factor = loop.operands[2];
  return fmt::format("{}{}{}for {}{} < {}", to_string(loop.mark),
                     factor == 0 ? "" : "(" + to_text(factor) + ")",
                     loop.mark == Step::Mark::none ? "" : " ",
                     begin == 0 ? "" : extent_text(begin) + " <= ", quote_name(loop.name),
                     extent_text(loop.operands[1]));
}

std::string head_of(const Step& step) {
  const std::string name = quote_name(step.name);
  const auto operand = [&](size_t number) { return to_text(step.operands[number]); };
  switch (step.kind) {
    case Step::Kind::let:
      return fmt::format("let {} = {}", name, operand(0));
    case Step::Kind::var:
      return fmt::format("var {} = {}", name, operand(0));
    case Step::Kind::array:
      return fmt::format("var {}: {}{}", name, to_text(TensorType{step.dtype, step.operands}),
                         step.is_cleared ? "" : " uncleared");
    case Step::Kind::assign:
      return fmt::format("{} = {}", place_text(step.operands[0]), operand(1));
    case Step::Kind::loop:
      return loop_head(step);
    case Step::Kind::branch:
      return "if " + operand(0);
    case Step::Kind::barrier:
      return "barrier";
    case Step::Kind::fail:
      return "fail if " + operand(0);
    case Step::Kind::prefetch:
      return fmt::format("prefetch({}, {}, {})", name, operand(0), operand(1));
  }
  HONE_UNREACHABLE();
}

void append(std::string& text, const std::vector<Step>& steps, const std::string& indent) {
  for (const Step& step : steps) {
    text += indent + head_of(step);
    if (step.kind == Step::Kind::loop || step.kind == Step::Kind::branch) {
      text += " {\n";
      append(text, step.body, indent + "  ");
      if (!step.otherwise.empty()) text += indent + "} else {\n";
      append(text, step.otherwise, indent + "  ");
      text += indent + "}";
    }
    text += "\n";
  }
}

}  // namespace

std::string_view to_string(Step::Mark mark) {
  constexpr std::array names{"", "unroll", "vector", "parallel", "block", "thread"};
  return names.at(static_cast<size_t>(mark));
}

std::string to_text(const Procedure& procedure) {
  std::string text = "loops {\n";
  for (const auto& [name, values] : procedure.tunables)
    text += fmt::format("  tune {} = [{}]\n", quote_name(name), fmt::join(values, ", "));
  for (const std::string& output : procedure.uncleared)
    text += fmt::format("  uncleared {}\n", quote_name(output));
  append(text, procedure.steps, "  ");
  return text + "}\n";
}

}  // namespace hone
