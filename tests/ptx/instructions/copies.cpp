// Asynchronous copies between global and shared memory: a thread's few bytes, and a tensor's boxes.
#include <algorithm>
#include <cstring>

#include "tests/ptx/instructions/instructions.h"
#include "tests/ptx/instructions/memory.h"
#include "tests/ptx/machine/tensor_map.h"

namespace ptx {
namespace {

constexpr uint32_t chunk_bytes = SharedMemory::chunk_bytes;
using Chunk = std::array<std::byte, chunk_bytes>;

Groups& groups_of(Warp& warp, int lane, Engine engine) {
  return warp.block.shared.groups(engine, warp.order.thread(lane));
}

/// Adds the current instruction to the lane's open group.
Access issue(Warp& warp, int lane, Engine engine) {
  const int line = warp.current->line;
  return {engine, warp.order.thread(0), only(lane), groups_of(warp, lane, engine).issue(line),
          line};
}

void check_target(const Decoder& decoder, Engine engine) {
  engine == Engine::cp_async ? decoder.needs(80, 70) : decoder.needs(90, 80);
}

template <Engine engine>
Action commit(Decoder& decoder) {
  check_target(decoder, engine);
  return [](Warp& warp, Mask active) {
    for (const int lane : LanesOf{active}) ++groups_of(warp, lane, engine).committed;
  };
}

template <Engine engine>
Action wait(Decoder& decoder) {
  check_target(decoder, engine);
  if (engine == Engine::bulk_store) decoder.take("read");
  return [pending = decoder.immediate()](Warp& warp, Mask active) {
    for (const int lane : LanesOf{active})
      groups_of(warp, lane, engine).wait(pending, warp.order.now());
  };
}

Action wait_for_all(Decoder& decoder) {
  check_target(decoder, Engine::cp_async);
  return [](Warp& warp, Mask active) {
    for (const int lane : LanesOf{active}) {
      Groups& groups = groups_of(warp, lane, Engine::cp_async);
      ++groups.committed;
      groups.wait(0, warp.order.now());
    }
  };
}

/// Zeros follow the bytes that it reads.
Action copy(Decoder& decoder) {
  check_target(decoder, Engine::cp_async);
  const bool is_cached_in_l1 = decoder.take_one({"cg", "ca"}) == 1;
  if (!decoder.take_shared() || !decoder.take("global")) throw Fault("it needs .shared.global");
  if (decoder.take_any({"L2::64B", "L2::128B", "L2::256B"})) decoder.needs(80, 74);
  const Address to = decoder.address();
  const Address from = decoder.address();
  const int64_t size = decoder.immediate();
  if (size != 16 && !(is_cached_in_l1 && (size == 4 || size == 8)))
    throw Fault("it cannot copy {} bytes", size);
  const Row source_size = decoder.has_operand() ? decoder.source(b32) : decoder.constant(size);
  return [=](Warp& warp, Mask active) {
    for (const int lane : LanesOf{active}) {
      const auto wanted = static_cast<uint32_t>(warp[source_size][lane]);
      if (wanted > size) throw Fault("it reads {} bytes to copy {}", wanted, size);
      Chunk data{};
      if (wanted != 0) {
        const uint64_t address = from.of(warp, lane);
        if (address % size != 0)
          throw Fault("address {:#x} is misaligned for {} bytes", address, size);
        std::memcpy(data.data(), warp.block.global(address, wanted), wanted);
      }
      warp.block.shared.write(warp.order.observer(lane), issue(warp, lane, Engine::cp_async),
                              to.of(warp, lane), std::span(data).first(size));
    }
  };
}

/// The operand `[map, {x, y}]`.
struct BoxOperand {
  BoxOperand(Decoder& decoder, int rank) : corner(rank), map(decoder.address(&corner)) {}

  std::vector<Row> corner;
  Address map;
};

/// One box of a tensor, and its place in shared memory.
class Box {
 public:
  Box(Warp& warp, int lane, const BoxOperand& operand, uint64_t shared) : shared_(shared) {
    const Place place = resolve(Space::generic, operand.map.of(warp, lane));
    if (place.address % TensorMap::alignment != 0) throw Fault("the tensor map is misaligned");
    std::array<Chunk, sizeof(TensorMap) / chunk_bytes> parts;
    for (size_t i = 0; i < parts.size(); ++i) {
      const Place part{place.space, place.address + i * chunk_bytes};
      std::memcpy(&parts[i], load(warp, lane, part, chunk_bytes), chunk_bytes);
    }
    map_ = std::bit_cast<TensorMap>(parts);
    if (map_.mark != TensorMap::signature) throw Fault("its operand is not a tensor map");
    if (map_.rank != operand.corner.size()) throw Fault("the tensor map has {} axes", map_.rank);
    for (size_t axis = 0; axis < map_.rank; ++axis)
      corner_[axis] = static_cast<int32_t>(warp[operand.corner[axis]][lane]);
    if (corner_[0] * map_.strides[0] % chunk_bytes != 0)
      throw Fault("the box starts at column {}, which is misaligned for 16 bytes", corner_[0]);
    // A swizzle's pattern repeats after eight spans.
    if (const uint32_t alignment = 8 * map_.swizzle_span; shared % alignment != 0)
      throw Fault("the tile at shared address {} is misaligned for {} bytes", shared, alignment);
  }

  uint64_t bytes() const {
    uint64_t product = map_.strides[0];
    for (size_t axis = 0; axis < map_.rank; ++axis) product *= map_.box[axis];
    return product;
  }
  bool starts_before_tensor() const { return std::ranges::min(corner_) < 0; }

  /// The shared address of the chunk at `offset` in the box.
  uint64_t in_shared(uint64_t offset) const {
    return swizzled(shared_ + offset, map_.swizzle_span);
  }

  /// As much of that chunk as lies inside the tensor.
  std::span<std::byte> in_global(Block& block, uint64_t offset) const {
    uint64_t rest = offset / map_.strides[0];
    uint64_t address = map_.address;
    uint64_t size = chunk_bytes;
    for (size_t axis = 0; axis < map_.rank; ++axis) {
      const uint64_t index = corner_[axis] + rest % map_.box[axis];  // Huge if negative.
      if (index >= map_.extents[axis]) return {};
      if (axis == 0) size = std::min(size, (map_.extents[0] - index) * map_.strides[0]);
      address += index * map_.strides[axis];
      rest /= map_.box[axis];
    }
    return {block.global(address, size), size};
  }

 private:
  TensorMap map_;
  std::array<int64_t, TensorMap::most_axes> corner_{};
  uint64_t shared_;
};

Action load_box(Decoder& decoder, int rank) {
  decoder.take_one({"global"});
  decoder.take_one({"mbarrier::complete_tx::bytes"});
  const Address to = decoder.address();
  const BoxOperand from(decoder, rank);
  return [=, signal = decoder.address()](Warp& warp, Mask active) {
    Block& block = warp.block;
    for (const int lane : LanesOf{active}) {
      const Box box(warp, lane, from, to.of(warp, lane));
      const Observer observer = warp.order.observer(lane);
      const Access access = block.mbarrier_at(warp, lane, signal.of(warp, lane))
                                .start_load(observer, block.shared, warp.current->line,
                                            static_cast<int64_t>(box.bytes()));
      for (uint64_t offset = 0; offset < box.bytes(); offset += chunk_bytes) {
        Chunk data{};
        std::ranges::copy(box.in_global(block, offset), data.begin());
        block.shared.write(observer, access, box.in_shared(offset), data);
      }
    }
  };
}

Action store_box(Decoder& decoder, int rank) {
  decoder.take_one({"shared::cta"});
  decoder.take_one({"bulk_group"});
  const BoxOperand to(decoder, rank);
  return [=, from = decoder.address()](Warp& warp, Mask active) {
    for (const int lane : LanesOf{active}) {
      const Box box(warp, lane, to, from.of(warp, lane));
      if (box.starts_before_tensor()) throw Fault("a store's coordinates cannot be negative");
      const Access access = issue(warp, lane, Engine::bulk_store);
      for (uint64_t offset = 0; offset < box.bytes(); offset += chunk_bytes) {
        const std::byte* data = warp.block.shared.read(warp.order.observer(lane), access,
                                                       box.in_shared(offset), chunk_bytes);
        const std::span<std::byte> inside = box.in_global(warp.block, offset);
        std::copy_n(data, inside.size(), inside.begin());
      }
    }
  };
}

Action copy_box(Decoder& decoder) {
  enum { to_global, to_cluster, to_block };
  check_target(decoder, Engine::bulk_load);
  const int rank = 1 + decoder.take_one({"1d", "2d", "3d", "4d", "5d"});
  decoder.take("tile");
  const int destination = decoder.take_one({"global", "shared::cluster", "shared::cta"});
  if (destination == to_block) decoder.needs(90, 86);
  return destination == to_global ? store_box(decoder, rank) : load_box(decoder, rank);
}

Action fence_proxy(Decoder& decoder) {
  decoder.needs(90, 80);
  decoder.take_any({"shared::cta", "shared::cluster"});
  return [](Warp& warp, Mask active) { warp.order.fence_proxy(active); };
}

constexpr Opcode opcodes[]{
    {"cp.async", copy},
    {"cp.async.commit_group", commit<Engine::cp_async>},
    {"cp.async.wait_group", wait<Engine::cp_async>},
    {"cp.async.wait_all", wait_for_all},
    {"cp.async.bulk.tensor", copy_box},
    {"cp.async.bulk.commit_group", commit<Engine::bulk_store>},
    {"cp.async.bulk.wait_group", wait<Engine::bulk_store>},
    {"fence.proxy.async", fence_proxy},
};

}  // namespace

Opcodes copy_opcodes() { return opcodes; }

}  // namespace ptx
