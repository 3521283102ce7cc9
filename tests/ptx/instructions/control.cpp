// Branches, barriers, and exchanges between the lanes of a warp.
#include "tests/ptx/instructions/instructions.h"

namespace ptx {
namespace {

/// The parser turns the labels' numbers into places in the code.
Action branch(Decoder& decoder) {
  decoder.take("uni");
  const Operand& given = decoder.operand();
  if (given.kind != Operand::labels) throw Fault("it needs a label");
  decoder.instruction.flow = Instruction::Flow::branch;
  for (const Operand& label : given.parts)
    decoder.instruction.targets.push_back(static_cast<int>(label.value));
  return {};
}

Action branch_by_index(Decoder& decoder) {
  decoder.instruction.index = decoder.source(b32);
  return branch(decoder);
}

Action exit_thread(Decoder& decoder) {
  decoder.instruction.flow = Instruction::Flow::exit;
  return {};
}

Action trap(Decoder&) {
  return [](Warp&, Mask) { throw Fault("the kernel traps"); };
}

uint32_t uniform_value(Warp& warp, Row row, Mask active) {
  const auto value = static_cast<uint32_t>(warp[row][std::countr_zero(active)]);
  for (const int lane : LanesOf{active})
    if (static_cast<uint32_t>(warp[row][lane]) != value) throw Fault("the lanes' operands differ");
  return value;
}

Action barrier(Decoder& decoder) {
  if (decoder.take("cta")) decoder.needs(0, 78);
  if (decoder.opcode() == "barrier") decoder.take("aligned");
  const bool waits = decoder.take_one({"arrive", "sync"}) == 1;
  decoder.instruction.meeting = Instruction::Meeting::warp;
  const Row number = decoder.source(b32);
  const bool has_count = !waits || decoder.has_operand();
  const Row count = has_count ? decoder.source(b32) : 0;
  return [=](Warp& warp, Mask active) {
    std::optional<uint64_t> threads;
    if (has_count) threads = uniform_value(warp, count, active);
    warp.block.arrive(warp, uniform_value(warp, number, active), threads, waits);
  };
}

Action synchronise_warp(Decoder& decoder) {
  return [members = decoder.members()](Warp& warp, Mask active) {
    while (active != 0) {
      const Mask group = active & static_cast<Mask>(warp[members][std::countr_zero(active)]);
      Clock clock;
      warp.order.release(group, clock);
      if (group == warp.live) return warp.order.adopt(clock);
      warp.order.acquire(group, clock);
      active &= ~group;
    }
  };
}

enum class Shuffle { up, down, butterfly, index };

/// The lane to read, if it is in range. `limits` has a clamp in bits 0 to 4, and in bits 8 to 12
/// the bits of a lane's number that name its segment.
std::optional<int> lane_to_read(Shuffle mode, int lane, uint64_t operand, uint64_t limits) {
  const int distance = static_cast<int>(operand % warp_size);
  const int segment = static_cast<int>((limits >> 8) % warp_size);
  const int bound = (lane & segment) | (static_cast<int>(limits % warp_size) & ~segment);
  const int other = std::array{lane - distance, lane + distance, lane ^ distance,
                               (lane & segment) | (distance & ~segment)}[static_cast<int>(mode)];
  const bool is_in_range = mode == Shuffle::up ? other >= bound : other <= bound;
  return is_in_range ? std::optional(other) : std::nullopt;
}

Action shuffle(Decoder& decoder) {
  const auto mode = static_cast<Shuffle>(decoder.take_one({"up", "down", "bfly", "idx"}));
  const auto results = decoder.result_and_predicate(decoder.take_type({"b32"}));
  const std::array from{decoder.source(b32), decoder.source(b32), decoder.source(b32),
                        decoder.members()};
  return [=](Warp& warp, Mask active) {
    assign(warp[results.first], active, [&](int lane) {
      const std::optional<int> other =
          lane_to_read(mode, lane, warp[from[1]][lane], warp[from[2]][lane]);
      warp[results.second][lane] = other.has_value();
      const bool takes_part = (active & warp[from[3]][lane] & only(other.value_or(lane))) != 0;
      return takes_part ? warp[from[0]][other.value_or(lane)] : poison;
    });
  };
}

Action vote(Decoder& decoder) {
  constexpr int ballot = 3;
  const int mode = decoder.take_one({"all", "any", "uni", "ballot"});
  const Row to = decoder.result(decoder.take_type({mode == ballot ? "b32" : "pred"}));
  const Condition condition = decoder.condition();
  return [=, members = decoder.members()](Warp& warp, Mask active) {
    Mask all_ayes = 0;
    for (const int lane : LanesOf{active}) all_ayes |= condition.of(warp, lane) ? only(lane) : 0;
    assign(warp[to], active, [&](int lane) {
      const Mask voters = active & static_cast<Mask>(warp[members][lane]);
      const Mask ayes = all_ayes & voters;
      return std::array<Mask, 4>{ayes == voters, ayes != 0, ayes == voters || ayes == 0,
                                 ayes}[mode];
    });
  };
}

constexpr Opcode opcodes[]{
    {"bra", branch},        {"brx.idx", branch_by_index},
    {"ret", exit_thread},   {"exit", exit_thread},
    {"trap", trap},         {"bar", barrier},
    {"barrier", barrier},   {"bar.warp.sync", synchronise_warp},
    {"shfl.sync", shuffle}, {"vote.sync", vote},
};

}  // namespace

Opcodes control_opcodes() { return opcodes; }

}  // namespace ptx
