#pragma once

#include <map>
#include <span>
#include <vector>

#include "tests/ptx/machine/launch.h"
#include "tests/ptx/machine/mbarrier.h"
#include "tests/ptx/machine/shared_memory.h"
#include "tests/ptx/machine/wgmma_registers.h"

/// The state that instructions act on.
namespace ptx {

struct Block;

inline constexpr int warps_per_warpgroup = 4;

struct Warp {
  /// Lanes that are at one place in the code.
  struct Path {
    int next;
    Mask lanes;
    bool is_stalled;
  };

  Warp(Block& owner, int index);
  /// Readies it for the block at `position`.
  void start(const Extents& position);

  Lanes& operator[](Row row) { return rows[row]; }
  /// An access by one lane, or by the whole warp, that ends with the current instruction.
  Access access_by(int lane) const {
    return {Engine::plain, order.thread(0), only(lane), order.now(), current->line};
  }
  Access joint_access() const {
    return {Engine::plain, order.warp(), 1, order.now(), current->line};
  }

  Block& block;
  int number;
  Mask present;  ///< A block's last warp may lack some lanes.
  Mask live = 0;
  Mask carries = 0;
  std::vector<Lanes> rows;
  std::vector<std::byte> local;  ///< Each lane's in turn.
  WarpOrder order;
  WgmmaRegisters wgmma_registers{0};
  std::vector<Path> paths;  ///< In the order of the code.
  const Instruction* current = nullptr;
  bool is_at_barrier = false;
  bool must_retry = false;  ///< Set by an action that cannot finish yet.
};

struct Block {
  Block(const Entry& code, const Launch& how, const Allocations& memory);
  Block(const Block&) = delete;
  void start(const Extents& position);

  /// Throws unless the bytes lie within one allocation.
  std::byte* global(uint64_t address, uint64_t size) {
    const uint64_t offset = address - recent_.first;
    if (offset >= recent_.second || offset + size > recent_.second) find_allocation(address, size);
    return reinterpret_cast<std::byte*>(address);
  }

  /// `threads` is how many the barrier waits for; by default, all that have not exited.
  void arrive(Warp& warp, uint64_t barrier, std::optional<uint64_t> threads, bool waits);
  /// Opens the barriers that have all their threads.
  void open_barriers();

  /// The one that the lane's mbarrier instruction names.
  Mbarrier& mbarrier_at(const Warp& warp, int lane, uint64_t address);

  const Entry& entry;
  const Launch& launch;
  SharedMemory shared;
  std::vector<Warp> warps;
  std::map<uint64_t, Mbarrier> mbarriers;

 private:
  struct Barrier {
    std::optional<uint64_t> threads;
    uint64_t arrived = 0;
    std::vector<Warp*> waiting;
    Clock clock;
  };

  void find_allocation(uint64_t address, uint64_t size);

  Allocations allocations_;
  std::pair<uint64_t, uint64_t> recent_;
  std::array<Barrier, 16> barriers_;
};

}  // namespace ptx
