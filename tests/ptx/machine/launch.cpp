// The scheduler. A warp runs until it must wait. Of lanes that have diverged, those earliest in the
// code go first, and lanes that come to one place go on together.
#include "tests/ptx/machine/launch.h"

#include <algorithm>
#include <cstring>

#include "tests/ptx/machine/block.h"
#include "tests/ptx/machine/fault.h"

namespace ptx {
namespace {

using Flow = Instruction::Flow;
using Meeting = Instruction::Meeting;

void add_path(Warp& warp, const Warp::Path& path) {
  if (path.lanes == 0) return;
  const auto place = std::ranges::lower_bound(warp.paths, path.next, {}, &Warp::Path::next);
  if (place == warp.paths.end() || place->next != path.next) {
    warp.paths.insert(place, path);
  } else {
    *place = {path.next, place->lanes | path.lanes, false};
  }
}

Mask active_lanes(Warp& warp, const Instruction& instruction, Mask lanes) {
  if (!instruction.guard) return lanes;
  const Lanes& guard = warp[*instruction.guard];
  Mask holds = 0;
  for (int lane = 0; lane < warp_size; ++lane) holds |= static_cast<Mask>(guard[lane] & 1) << lane;
  return lanes & (instruction.is_guard_negated ? ~holds : holds);
}

bool have_met(Warp& warp, const Instruction& instruction, Mask active) {
  if (instruction.meeting == Meeting::none) return true;
  if (instruction.meeting == Meeting::warp) return active == warp.present;
  Mask members = 0;
  for (const int lane : LanesOf{active}) {
    const auto named = static_cast<Mask>(warp[instruction.members][lane]);
    if ((named & only(lane)) == 0) throw Fault("lane {} is not in its own member mask", lane);
    members |= named;
  }
  return (members & warp.live & ~active) == 0;
}

/// Returns false if the lanes must try again later.
bool execute(Warp& warp, const Instruction& instruction, Mask active) {
  if (!have_met(warp, instruction, active)) return false;
  if (warp.block.entry.has_wgmma && instruction.role != Instruction::Role::wgmma) {
    warp.wgmma_registers.touch(instruction,
                               warp.block.shared.groups(Engine::wgmma, warp.order.warp()));
  }
  instruction.action(warp, active);
  return !std::exchange(warp.must_retry, false);
}

void leave(Warp& warp, const Instruction& instruction, Mask active) {
  if (instruction.flow == Flow::exit) {
    warp.live &= ~active;
    if (warp.live == 0) warp.block.open_barriers();
  } else if (!instruction.index) {
    add_path(warp, {instruction.targets[0], active, false});
  } else {
    for (const int lane : LanesOf{active}) {
      const auto index = static_cast<uint32_t>(warp[*instruction.index][lane]);
      if (index >= instruction.targets.size()) throw Fault("there is no target {}", index);
      add_path(warp, {instruction.targets[index], only(lane), false});
    }
  }
}

/// Runs lanes until they branch, wait or come to `limit`. Returns whether they moved.
bool follow(Warp& warp, const Warp::Path path, int limit) {
  const Instruction* code = warp.block.entry.code.data();
  int next = path.next;
  for (; next != limit && !warp.is_at_barrier; ++next) {
    const Instruction& instruction = code[next];
    const Mask active = active_lanes(warp, instruction, path.lanes);
    if (active == 0) continue;
    warp.current = &instruction;
    if (instruction.flow != Flow::next) {
      leave(warp, instruction, active);
      add_path(warp, {next + 1, path.lanes & ~active, false});
      return true;
    }
    if (!execute(warp, instruction, active)) {
      add_path(warp, {next, path.lanes, true});
      return next != path.next;
    }
  }
  add_path(warp, {next, path.lanes, false});
  return true;
}

/// Returns whether any lane moved.
bool take_turn(Warp& warp) {
  bool has_moved = false;
  for (Warp::Path& path : warp.paths) path.is_stalled = false;
  while (!warp.is_at_barrier) {
    const auto first = std::ranges::find(warp.paths, false, &Warp::Path::is_stalled);
    if (first == warp.paths.end()) break;
    const Warp::Path path = *first;
    const auto later = warp.paths.erase(first);
    has_moved |= follow(warp, path, later == warp.paths.end() ? -1 : later->next);
  }
  return has_moved;
}

std::string place_of(const Instruction& instruction) {
  return fmt::format("line {} ({})", instruction.line, instruction.name);
}

/// For when no lane can move, and some have not exited.
[[noreturn]] void report_standstill(Block& block) {
  std::string waits;
  for (Warp& warp : block.warps) {
    const auto instruction_of = [&](const Warp::Path& path) -> const Instruction& {
      return block.entry.code[path.next - (warp.is_at_barrier ? 1 : 0)];
    };
    // Otherwise the missing lanes may only be held up by an mbarrier.
    const bool is_split =
        !warp.is_at_barrier && std::ranges::none_of(warp.paths, [&](const Warp::Path& path) {
          return instruction_of(path).meeting == Meeting::none;
        });
    for (const Warp::Path& path : warp.paths) {
      const Instruction& instruction = instruction_of(path);
      if (is_split) {
        throw Fault("{}, warp {}: only part of the warp reaches it, the lanes {:#010x}",
                    place_of(instruction), warp.number,
                    active_lanes(warp, instruction, path.lanes));
      }
      waits += fmt::format("\n  warp {} waits at {}", warp.number, place_of(instruction));
    }
  }
  for (const auto& [address, mbarrier] : block.mbarriers)
    waits += fmt::format("\n  at {}, {}", address, mbarrier.state());
  throw Fault("deadlock:{}", waits);
}

void check_warpgroups(const Block& block) {
  for (const Warp& warp : block.warps) {
    const Warp& first = block.warps[warp.number - warp.number % warps_per_warpgroup];
    if (warp.wgmma_registers.products() == first.wgmma_registers.products()) continue;
    throw Fault("only part of a warpgroup reaches a wgmma: warp {} runs {}, and warp {} runs {}",
                first.number, first.wgmma_registers.products(), warp.number,
                warp.wgmma_registers.products());
  }
}

void run_block(Block& block) {
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (Warp& warp : block.warps) {
      try {
        has_moved |= take_turn(warp);
      } catch (const Fault& fault) {
        throw Fault("{}, warp {}: {}", place_of(*warp.current), warp.number, fault.what());
      }
    }
  }
  if (std::ranges::any_of(block.warps, &Warp::live)) report_standstill(block);
  check_warpgroups(block);
  block.shared.check_idle();
}

}  // namespace

std::vector<std::byte> pack_parameters(const Entry& entry, const void* const* values) {
  std::vector<std::byte> packed;
  for (const auto& [offset, bytes] : entry.parameters) {
    packed.resize(offset + bytes);
    std::memcpy(&packed[offset], *values++, bytes);
  }
  return packed;
}

void run(const Entry& entry, const Launch& launch, const Allocations& allocations) {
  Block block(entry, launch, allocations);
  const auto [width, height, depth] = launch.blocks;
  for (uint64_t number = 0; number < volume(launch.blocks); ++number) {
    block.start({static_cast<uint32_t>(number % width),
                 static_cast<uint32_t>(number / width % height),
                 static_cast<uint32_t>(number / width / height)});
    try {
      run_block(block);
    } catch (const Fault& fault) {
      throw Fault("{}, block {}: {}", entry.name, number, fault.what());
    }
  }
}

}  // namespace ptx
