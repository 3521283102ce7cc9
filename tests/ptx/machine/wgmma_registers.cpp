#include "tests/ptx/machine/wgmma_registers.h"

#include "tests/ptx/machine/fault.h"

namespace ptx {

void WgmmaRegisters::touch(const Instruction& instruction, const Groups& groups) {
  if (instruction.role == Instruction::Role::move) {
    const State& from = states_[instruction.reads[0]];
    State& to = states_[instruction.writes[0]];
    if (from.groups <= groups.completed.size()) check_landed(to, groups);
    to = from;
    return;
  }
  for (const std::vector<Row>* rows : {&instruction.reads, &instruction.writes}) {
    for (const Row row : *rows) {
      check_landed(states_[row], groups);
      states_[row] = {.fences = fences_, .touch_line = instruction.line};
    }
  }
}

void WgmmaRegisters::multiply(std::span<const Row> sums, std::span<const Row> left, int depth,
                              const Groups& groups) {
  if (fences_ == 0) throw Fault("no wgmma.fence precedes the first wgmma");
  ++products_;
  const auto launch = [&](State& state, int shape) {
    check_fenced(state);
    if (state.shape != shape) check_landed(state, groups);
    state.groups = groups.used;
    state.wgmma_line = groups.line;
    state.shape = shape;
  };
  for (const Row row : left) launch(states_[row], 0);
  for (const Row row : sums) launch(states_[row], static_cast<int>(sums.size()) << 8 | depth);
}

void WgmmaRegisters::check_landed(const State& state, const Groups& groups) {
  if (state.groups <= groups.completed.size()) return;
  throw Fault(
      "touches a register of the wgmma on line {}, which may be in flight: its wgmma.wait_group is "
      "missing or too lenient",
      state.wgmma_line);
}

void WgmmaRegisters::check_fenced(const State& state) const {
  if (state.fences < fences_) return;
  throw Fault("line {} touches one of its registers, and no wgmma.fence lies between them",
              state.touch_line);
}

}  // namespace ptx
