#include "compiler/backends/written.h"

#include "compiler/backends/split_stages.h"
#include "compiler/kernel/procedure.h"
#include "compiler/loops/procedure/lower_procedure.h"
#include "compiler/schedule/setting.h"

namespace hone {

LoweredKernel build_written(const Kernel& kernel, const Schedule& schedule, const Target& target,
                            const procedure::Machine& machine, const PartBuilder& build) {
  const Procedure& written = kernel.procedure.value();
  const bool is_serial = schedule.form == Schedule::Form::serial;
  if (!is_serial && schedule.form != Schedule::Form::written)
    throw IllegalSchedule("a schedule of this kernel starts with `written`");
  std::set<std::string> used = tensors_used(written);
  used.insert(kernel.outputs.begin(), kernel.outputs.end());
  std::erase_if(used, [&](const std::string& name) { return written.uncleared.contains(name); });
  const auto [prepare, at_call] = split_stages(kernel, used);
  LoopKernel stages =
      at_call ? build(*at_call, usual_schedule(*at_call, target), false).loops : LoopKernel();

  LoopKernel loops{.sizes = sizes_of(kernel), .phases = std::move(stages.phases)};
  const auto add = [&](const std::string& name, Buffer::Scope scope) {
    const TensorType type = kernel.type_of(name);
    loops.buffers.push_back(
        {name, scope, machine.stored_as(type.dtype), element_count(type.shape)});
  };
  for (const Input& input : kernel.inputs) {
    if (used.contains(input.name) || (at_call && at_call->find_input(input.name) != nullptr))
      add(input.name, Buffer::Scope::input);
  }
  if (prepare) {
    for (const std::string& constant : prepare->outputs) add(constant, Buffer::Scope::input);
  }
  for (const std::string& output : kernel.outputs) add(output, Buffer::Scope::output);
  for (Buffer& buffer : stages.buffers) {
    if (buffer.scope == Buffer::Scope::input || kernel.is_output(buffer.name)) continue;
    if (buffer.scope == Buffer::Scope::output) buffer.scope = Buffer::Scope::scratch;
    loops.buffers.push_back(std::move(buffer));
  }
  return {procedure::lower_procedure(std::move(loops), kernel,
                                     values_in(schedule, written.tunables), machine, is_serial),
          prepare};
}

}  // namespace hone
