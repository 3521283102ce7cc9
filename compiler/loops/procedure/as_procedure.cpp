#include "compiler/loops/procedure/as_procedure.h"

#include <algorithm>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/spelling.h"
#include "compiler/kernel/text.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/edit_loops.h"
#include "compiler/loops/gpu_launch.h"
#include "compiler/loops/lower/join_parts.h"
#include "runtime/base/error.h"

namespace hone::procedure {
namespace {

using Kind = Step::Kind;
using Mark = Step::Mark;

class Translator {
 public:
  Translator(const Kernel& kernel, const LoopKernel& loops)
      : loops_(loops), supply_(tensor_name_supply(kernel)) {
    for (const std::string& size : loops.sizes) supply_.reserve(names_[size] = size);
    for (const Buffer& buffer : loops.buffers) {
      if (buffer.is_argument()) buffer_names_[buffer.name] = buffer.name;
      // A matrix instruction may read so far past the end of any of a thread's buffers.
      if (buffer.name == "padding.") overrun_ = buffer.elements->integer;
    }
  }

  std::vector<Step> steps() {
    std::vector<Step> all;
    for (const Buffer& buffer : loops_.buffers) {
      if (buffer.scope == Buffer::Scope::scratch) all.push_back(array_for(buffer, buffer.elements));
    }
    for (const Phase& phase : loops_.phases) all.push_back(translate(phase));
    return all;
  }

 private:
  const std::string& name_of(Renaming& names, const std::string& name) {
    const auto [entry, is_new] = names.try_emplace(name);
    if (is_new)
      entry->second =
          supply_.fresh(is_identifier(c_name(name)) ? c_name(name) : "v" + c_name(name));
    return entry->second;
  }

  Step array_for(const Buffer& buffer, const Expr& elements) {
    return {.kind = Kind::array,
            .name = name_of(buffer_names_, buffer.name),
            .operands = {elements},
            .dtype = buffer.dtype,
            .is_cleared = false};
  }

  Step loop(const Expr& counter, const Expr& count, Mark mark, std::vector<Step> body) {
    return {.kind = Kind::loop,
            .name = name_of(names_, counter->name),
            .operands = {0, translate(count), 0},
            .body = std::move(body),
            .mark = mark};
  }

  Step translate(const Phase& phase) {
    Body body = phase.body;
    if (const std::optional<FlagTest>& test = phase.runs_if) {
      const Expr is_set =
          not_equal(read(test->buffer, DType::i32, 1, 0), integer_constant(DType::i32, 0));
      body = {{Branch{test->is_set ? is_set : ~is_set, std::move(body)}}};
    }
    std::vector<Step> steps;
    if (const std::optional<ThreadBlock>& block = phase.block) {
      for (const Buffer& shared : block->shared)
        steps.push_back(array_for(shared, gpu::shared_elements(shared)));
      steps.push_back(loop(block->thread, block->threads, Mark::thread, translate(body, {})));
      return loop(phase.task, phase.count, Mark::block, std::move(steps));
    }
    const std::map<std::string, bool> used = buffers_used(body);
    for (const Buffer& buffer : loops_.buffers) {
      if (buffer.scope == Buffer::Scope::thread && used.contains(buffer.name))
        steps.push_back(array_for(buffer, simplify(buffer.elements + overrun_)));
    }
    std::ranges::move(translate(body, {}), std::back_inserter(steps));
    return loop(phase.task, phase.count, Mark::parallel, std::move(steps));
  }

  /// A register is declared where it is first set.
  std::vector<Step> translate(const Body& body, std::set<std::string> registers) {
    std::vector<Step> steps;
    for (const Statement& statement : body) {
      if (const auto* let = std::get_if<Let>(&statement.is)) {
        steps.push_back({Kind::let, name_of(names_, let->variable->name), {translate(let->value)}});
      } else if (const auto* set = std::get_if<Assign>(&statement.is)) {
        const Expr place = translate(set->variable);
        steps.push_back(registers.insert(place->name).second
                            ? Step{Kind::var, place->name, {translate(set->value)}}
                            : Step{Kind::assign, {}, {place, translate(set->value)}});
      } else if (const auto* each = std::get_if<For>(&statement.is)) {
        steps.push_back(
            loop(each->counter, each->count, Mark::none, translate(each->body, registers)));
      } else if (const auto* branch = std::get_if<Branch>(&statement.is)) {
        steps.push_back({Kind::branch,
                         {},
                         {translate(branch->condition)},
                         translate(branch->then, registers),
                         translate(branch->otherwise, registers)});
      } else {
        steps.push_back(effect(statement));
      }
    }
    return steps;
  }

  Step effect(const Statement& statement) {
    if (std::holds_alternative<Barrier>(statement.is)) return {Kind::barrier};
    if (const auto* check = std::get_if<FailIf>(&statement.is))
      return {Kind::fail, {}, {translate(check->condition)}};
    if (const auto* hint = std::get_if<Prefetch>(&statement.is))
      return {Kind::prefetch,
              name_of(buffer_names_, hint->buffer),
              {translate(hint->offset), hint->cache}};
    const auto& [buffer, index, value, mask] = std::get<Write>(statement.is);
    const DType dtype = flat_type(value->dtype);
    const Expr place =
        index->lanes == 1
            ? read(buffer, dtype, value->lanes, index, {.vector = mask})
            : gather(buffer, dtype, index, mask.value_or(broadcast(boolean(true), index->lanes)));
    return {Kind::assign, {}, {translate(place), cast(dtype, translate(value))}};
  }

  Expr translate(const Expr& expr) {
    return rewrite(expr, [&](const Expr& node) {
      if (node->op == Op::variable) return with_name(node, name_of(names_, node->name));
      if (!is_access(node)) return node;
      return cast(node->dtype, Expr({.op = node->op,
                                     .dtype = flat_type(node->dtype),
                                     .lanes = node->lanes,
                                     .name = name_of(buffer_names_, node->name),
                                     .args = node->args}));
    });
  }

  const LoopKernel& loops_;
  NameSupply supply_;
  Renaming names_;
  Renaming buffer_names_;
  int64_t overrun_ = 0;
};

bool has_assembly(const LoopKernel& loops) {
  bool found = false;
  for (const Phase& phase : loops.phases)
    for_each_statement(phase.body, [&](const Statement& each) {
      found = found || std::holds_alternative<Assembly>(each.is);
    });
  return found;
}

}  // namespace

std::string text_as_kernel(const Kernel& kernel, const LoweredKernel& lowered) {
  if (has_assembly(lowered.loops))
    return "# These loops hold assembly, so they do not parse back.\n" + to_text(lowered.loops);
  Kernel result{kernel.name, kernel.inputs, {}, kernel.outputs};
  if (const std::optional<Kernel>& prepare = lowered.prepare) {
    for (const Stage& stage : prepare->stages)
      result.stages.push_back(with_shapes_of(kernel, *prepare, stage));
  }
  for (const std::string& output : kernel.outputs)
    result.stages.push_back(zeros_stage(output, kernel.type_of(output),
                                        {lowered.loops.sizes.begin(), lowered.loops.sizes.end()}));
  result.procedure = {.uncleared = {kernel.outputs.begin(), kernel.outputs.end()},
                      .steps = Translator(result, lowered.loops).steps()};
  return to_text(result);
}

}  // namespace hone::procedure
