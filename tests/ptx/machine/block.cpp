#include "tests/ptx/machine/block.h"

#include <algorithm>

#include "tests/ptx/machine/fault.h"

namespace ptx {
namespace {

uint64_t value_of(const SpecialRegister& special, const Launch& launch, const Extents& position,
                  uint32_t thread) {
  switch (special.kind) {
    case SpecialRegister::Kind::tid:
      for (int axis = 0; axis < special.axis; ++axis) thread /= launch.threads[axis];
      return thread % launch.threads[special.axis];
    case SpecialRegister::Kind::ntid:
      return launch.threads[special.axis];
    case SpecialRegister::Kind::ctaid:
      return position[special.axis];
    case SpecialRegister::Kind::nctaid:
      return launch.blocks[special.axis];
    case SpecialRegister::Kind::laneid:
      break;
  }
  return thread % warp_size;
}

}  // namespace

Warp::Warp(Block& owner, int index)
    : block(owner),
      number(index),
      present(static_cast<Mask>(low_bits(volume(block.launch.threads) - index * warp_size))),
      local(size_t{block.entry.local_bytes} * warp_size),
      order(index) {
  Lanes undefined;
  undefined.fill(poison);
  rows.assign(block.entry.rows, undefined);
  for (const auto& [row, value] : block.entry.constants) rows[row].fill(value);
}

void Warp::start(const Extents& position) {
  for (const SpecialRegister& special : block.entry.specials) {
    for (const int lane : LanesOf{present}) {
      rows[special.row][lane] =
          value_of(special, block.launch, position, number * warp_size + lane);
    }
  }
  std::ranges::fill(local, static_cast<std::byte>(poison));
  live = present;
  paths = {{0, present, false}};
  order = WarpOrder(number);
  if (block.entry.has_wgmma) wgmma_registers = WgmmaRegisters(block.entry.rows);
}

Block::Block(const Entry& code, const Launch& how, const Allocations& memory)
    : entry(code),
      launch(how),
      shared(entry.static_shared_bytes + launch.dynamic_shared_bytes),
      allocations_(memory) {
  for (const auto& table : entry.tables)
    allocations_[reinterpret_cast<uint64_t>(table->data())] = table->size();
  while (warps.size() * warp_size < volume(launch.threads))
    warps.emplace_back(*this, static_cast<int>(warps.size()));
}

void Block::start(const Extents& position) {
  shared.reset();
  mbarriers.clear();
  barriers_ = {};
  for (Warp& warp : warps) warp.start(position);
}

void Block::arrive(Warp& warp, uint64_t barrier, std::optional<uint64_t> threads, bool waits) {
  if (barrier >= barriers_.size()) throw Fault("there is no barrier {}", barrier);
  if (threads && (*threads == 0 || *threads % warp_size != 0))
    throw Fault("a barrier counts whole warps, not {} threads", *threads);
  Barrier& state = barriers_[barrier];
  const uint64_t everyone = warps.size() * warp_size;
  if (state.arrived != 0 && state.threads.value_or(everyone) != threads.value_or(everyone))
    throw Fault("warps disagree on how many threads barrier {} waits for", barrier);
  state.threads = threads;
  state.arrived += warp_size;
  warp.order.release(warp.present, state.clock);
  if (waits) state.waiting.push_back(&warp);
  warp.is_at_barrier = waits;
  open_barriers();
}

void Block::open_barriers() {
  const uint64_t running =
      warp_size * std::ranges::count_if(warps, [](const Warp& warp) { return warp.live != 0; });
  for (Barrier& barrier : barriers_) {
    if (barrier.arrived == 0 || barrier.arrived < barrier.threads.value_or(running)) continue;
    for (Warp* warp : barrier.waiting) {
      warp->order.adopt(barrier.clock);
      warp->is_at_barrier = false;
    }
    barrier = {};
  }
}

Mbarrier& Block::mbarrier_at(const Warp& warp, int lane, uint64_t address) {
  const auto found = mbarriers.find(address);
  if (found == mbarriers.end())
    throw Fault("shared address {} has had no mbarrier.init, or no bar.sync after it", address);
  found->second.check_made(warp.order.observer(lane));
  return found->second;
}

void Block::find_allocation(uint64_t address, uint64_t size) {
  auto found = allocations_.upper_bound(address);
  if (found == allocations_.begin())
    throw Fault("{} bytes at {:#x} lie outside every allocation", size, address);
  recent_ = *--found;
  const uint64_t offset = address - recent_.first;
  if (offset >= recent_.second || offset + size > recent_.second) {
    throw Fault("{} bytes lie outside every allocation, at offset {} from one of {} bytes", size,
                offset, recent_.second);
  }
}

}  // namespace ptx
