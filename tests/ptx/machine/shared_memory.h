#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tests/ptx/machine/ordering.h"
#include "tests/ptx/machine/program.h"

namespace ptx {

/// What makes an access. Those before `plain` are asynchronous.
enum class Engine : uint8_t { cp_async, bulk_load, bulk_store, wgmma, plain, mbarrier };

/// One agent's asynchronous work on one engine, in groups that complete in order.
struct Groups {
  uint32_t committed = 0;       ///< Also the number of the open group.
  uint32_t used = 0;            ///< Groups from this number on are empty.
  int line = 0;                 ///< Of the latest work.
  std::vector<Time> completed;  ///< When the agent saw each one complete.

  /// Returns the number of the group that the work joins.
  uint32_t issue(int at_line) {
    line = at_line;
    used = committed + 1;
    return committed;
  }
  void wait(uint64_t left_pending, Time now) {
    while (completed.size() + left_pending < committed) completed.push_back(now);
  }
};

struct Access {
  Engine engine;
  Agent first;  ///< Bit i of `agents` stands for the agent `first + i`.
  Mask agents;
  uint32_t when;  ///< A time, or for an asynchronous engine the number of a group.
  int line;
};

/// A block's shared memory, which throws `Fault` at an access that races with an earlier one.
///
/// Bytes move at once. But an asynchronous access lasts until the wait that covers it, so code that
/// could tell the difference is reported, in whatever order the warps run.
class SharedMemory {
 public:
  /// An access has a power of two of bytes, up to this.
  static constexpr uint32_t chunk_bytes = 16;

  explicit SharedMemory(uint32_t bytes) : bytes_(bytes), chunks_(bytes / chunk_bytes + 1) {}

  /// Forgets every access, and fills the memory with poison.
  void reset();

  const std::byte* read(const Observer& by, const Access& access, uint64_t address, uint32_t size);
  void write(const Observer& by, const Access& access, uint64_t address,
             std::span<const std::byte> data);

  Groups& groups(Engine engine, Agent agent);

  /// Throws unless all work that must end before the block does has been waited for.
  void check_idle() const;

 private:
  struct Record : Access {
    uint16_t bytes;  ///< A bit for each byte of the chunk.
  };
  /// The latest write of each byte, and the reads since.
  struct Chunk {
    std::vector<Record> writes;
    std::vector<Record> reads;
  };
  enum class Gap { none, order, proxy, mbarrier };

  Chunk& chunk_at(uint64_t address, uint32_t size);
  /// What is lacking between an earlier access and the observer.
  Gap gap_after(const Record& earlier, const Observer& by, bool needs_fence) const;
  [[noreturn]] static void report(Gap gap, const Record& earlier, const char* did, const char* does,
                                  uint64_t address);
  static void remember(std::vector<Record>& records, const Record& record);

  std::vector<std::byte> bytes_;
  std::vector<Chunk> chunks_;
  std::array<std::vector<Groups>, static_cast<size_t>(Engine::plain)> groups_;
};

/// Permutes the 16-byte chunks within each `span` of 32, 64 or 128 bytes. A span of 16 does
/// nothing.
inline uint64_t swizzled(uint64_t address, uint32_t span) {
  return address ^ (address >> 3 & (span - SharedMemory::chunk_bytes));
}

}  // namespace ptx
