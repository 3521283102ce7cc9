#include "tests/ptx/machine/shared_memory.h"

#include <algorithm>
#include <cstring>

#include "tests/ptx/machine/fault.h"

namespace ptx {
namespace {

struct EngineNames {
  const char* work;
  const char* wait;
};

const EngineNames& names_of(Engine engine) {
  static constexpr std::array<EngineNames, 6> names{{{"cp.async", "cp.async.wait_group"},
                                                     {"bulk load", "mbarrier wait"},
                                                     {"bulk store", "cp.async.bulk.wait_group"},
                                                     {"wgmma", "wgmma.wait_group"},
                                                     {"instruction", ""},
                                                     {"mbarrier.init", ""}}};
  return names[static_cast<size_t>(engine)];
}

bool is_in_async_proxy(Engine engine) {
  return engine == Engine::bulk_load || engine == Engine::bulk_store || engine == Engine::wgmma;
}

/// The other way round, the end of the asynchronous work is a fence.
bool needs_proxy_fence(Engine write, Engine later) {
  return !is_in_async_proxy(write) && is_in_async_proxy(later);
}

uint16_t byte_mask(uint64_t address, uint32_t size) {
  return static_cast<uint16_t>(low_bits(size) << address % SharedMemory::chunk_bytes);
}

}  // namespace

void SharedMemory::reset() {
  std::ranges::fill(bytes_, static_cast<std::byte>(poison));
  for (Chunk& chunk : chunks_) {
    chunk.writes.clear();
    chunk.reads.clear();
  }
  for (std::vector<Groups>& each : groups_) each.clear();
}

const std::byte* SharedMemory::read(const Observer& by, const Access& access, uint64_t address,
                                    uint32_t size) {
  Chunk& chunk = chunk_at(address, size);
  const uint16_t bytes = byte_mask(address, size);
  for (const Record& earlier : chunk.writes) {
    if ((earlier.bytes & bytes) == 0) continue;
    const Gap gap = gap_after(earlier, by, needs_proxy_fence(earlier.engine, access.engine));
    if (gap != Gap::none) report(gap, earlier, "writes", "reads", address);
  }
  remember(chunk.reads, {access, bytes});
  return &bytes_[address - shared_start];
}

void SharedMemory::write(const Observer& by, const Access& access, uint64_t address,
                         std::span<const std::byte> data) {
  Chunk& chunk = chunk_at(address, data.size());
  const uint16_t bytes = byte_mask(address, data.size());
  std::byte* to = &bytes_[address - shared_start];
  for (Record& earlier : chunk.reads) {
    if ((earlier.bytes & bytes) == 0) continue;
    if (const Gap gap = gap_after(earlier, by, false); gap != Gap::none)
      report(gap, earlier, "reads", "overwrites", address);
    earlier.bytes &= ~bytes;
  }
  for (Record& earlier : chunk.writes) {
    if ((earlier.bytes & bytes) == 0) continue;
    const Gap gap = gap_after(earlier, by, needs_proxy_fence(earlier.engine, access.engine));
    if (gap == Gap::none) {
      earlier.bytes &= ~bytes;
      continue;
    }
    // Several threads may store one value by one instruction.
    const bool is_repeat = access.engine == Engine::plain && earlier.engine == Engine::plain &&
                           earlier.line == access.line &&
                           std::memcmp(to, data.data(), data.size()) == 0;
    if (!is_repeat) report(gap, earlier, "writes", "overwrites", address);
  }
  const auto is_spent = [](const Record& record) { return record.bytes == 0; };
  std::erase_if(chunk.reads, is_spent);
  std::erase_if(chunk.writes, is_spent);
  remember(chunk.writes, {access, bytes});
  std::memcpy(to, data.data(), data.size());
}

Groups& SharedMemory::groups(Engine engine, Agent agent) {
  std::vector<Groups>& all = groups_[static_cast<size_t>(engine)];
  if (agent >= std::ssize(all)) all.resize(agent + 1);
  return all[agent];
}

void SharedMemory::check_idle() const {
  for (const Engine engine : {Engine::bulk_load, Engine::bulk_store, Engine::wgmma}) {
    for (const Groups& each : groups_[static_cast<size_t>(engine)]) {
      if (each.completed.size() >= each.used) continue;
      throw Fault("the block ends during the {} on line {}: the last {} is missing or too lenient",
                  names_of(engine).work, each.line, names_of(engine).wait);
    }
  }
}

SharedMemory::Chunk& SharedMemory::chunk_at(uint64_t address, uint32_t size) {
  const uint64_t offset = address - shared_start;
  if (offset >= bytes_.size() || offset + size > bytes_.size()) {
    throw Fault("{} bytes at {} lie outside shared memory, which spans {} to {}", size, address,
                shared_start, shared_start + bytes_.size());
  }
  if ((address & (size - 1)) != 0)
    throw Fault("shared address {} is misaligned for {} bytes", address, size);
  return chunks_[offset / chunk_bytes];
}

SharedMemory::Gap SharedMemory::gap_after(const Record& earlier, const Observer& by,
                                          bool needs_fence) const {
  if (earlier.engine == Engine::mbarrier) return Gap::mbarrier;
  for (const int i : LanesOf{earlier.agents}) {
    Moment end{earlier.first + i, earlier.when};
    if (earlier.engine != Engine::plain) {
      const Groups& work = groups_[static_cast<size_t>(earlier.engine)][end.agent];
      if (earlier.when >= work.completed.size()) return Gap::order;
      end.time = work.completed[earlier.when];
    }
    if (!by.follows(end)) return Gap::order;
    if (needs_fence && !by.follows_fence_after(end)) return Gap::proxy;
  }
  return Gap::none;
}

void SharedMemory::report(Gap gap, const Record& earlier, const char* did, const char* does,
                          uint64_t address) {
  const auto [work, wait] = names_of(earlier.engine);
  std::string cause = "no bar.sync or mbarrier wait lies between them";
  if (gap == Gap::order && earlier.engine != Engine::plain) {
    cause = fmt::format("that may be in flight: its {} is missing or too lenient{}", wait,
                        earlier.engine == Engine::bulk_load
                            ? ""
                            : ", or no bar.sync or mbarrier wait comes after that");
  }
  if (gap == Gap::proxy) cause = "no fence.proxy.async lies between them";
  if (gap == Gap::mbarrier) cause = "it holds an mbarrier";
  const std::string whose = earlier.engine == Engine::bulk_load
                                ? ""
                                : fmt::format(" in warp {}", earlier.first / agents_per_warp);
  throw Fault("{} shared address {}, which the {} on line {} {}{}, and {}", does, address, work,
              earlier.line, did, whose, cause);
}

void SharedMemory::remember(std::vector<Record>& records, const Record& record) {
  // A warp runs for long at a time, so the records that this one can join are the last few.
  for (auto old = records.rbegin(); old != records.rend(); ++old) {
    if (old->first != record.first || old->when != record.when) break;
    if (old->bytes != record.bytes || old->engine != record.engine) continue;
    old->agents |= record.agents;
    return;
  }
  records.push_back(record);
}

}  // namespace ptx
