// Ordinary loads and stores, atomic additions, and generic addresses.
#include "tests/ptx/instructions/memory.h"

#include <bit>
#include <cstring>

#include "tests/ptx/instructions/instructions.h"

namespace ptx {
namespace {

constexpr uint32_t widest_access = 16;

void check_alignment(uint64_t address, uint32_t size) {
  if ((address & (size - 1)) != 0)
    throw Fault("address {:#x} is misaligned for {} bytes", address, size);
}

void check_within(uint64_t address, uint32_t size, uint64_t capacity, const char* space) {
  if (address >= capacity || address + size > capacity)
    throw Fault("{} bytes at {} lie outside the {} bytes of {}", size, address, capacity, space);
}

/// Of global or local memory.
std::byte* writable(Warp& warp, int lane, Place place, uint32_t size) {
  check_alignment(place.address, size);
  if (place.space == Space::global) return warp.block.global(place.address, size);
  if (place.space != Space::local) throw Fault("parameters cannot be written");
  const size_t capacity = warp.block.entry.local_bytes;
  check_within(place.address, size, capacity, "local memory");
  return &warp.local[lane * capacity + place.address];
}

Space take_space(Decoder& decoder) {
  if (decoder.take_shared()) return Space::shared;
  constexpr std::array spaces{Space::global, Space::global, Space::local, Space::param};
  const std::optional<int> named = decoder.take_any({"global", "const", "local", "param"});
  return named ? spaces[*named] : Space::generic;
}

/// What ld and st have in common.
struct Transfer {
  Space space;
  uint32_t count;
  Type type;
};

Transfer take_transfer(Decoder& decoder) {
  const Transfer transfer{take_space(decoder),
                          decoder.take("v4")   ? 4U
                          : decoder.take("v2") ? 2U
                                               : 1U,
                          decoder.take_type({"b8", "b16", "b32", "b64", "u8", "u16", "u32", "u64",
                                             "s8", "s16", "s32", "s64", "f32", "f64"})};
  if (transfer.count * transfer.type.bits / 8 > widest_access)
    throw Fault("an access has at most {} bytes", widest_access);
  return transfer;
}

/// Calls `make` with a value of the unsigned type that has `bits`.
template <typename Make>
Action with_element(int bits, Make make) {
  if (bits == 8) return make(uint8_t{});
  if (bits == 16) return make(uint16_t{});
  return bits == 32 ? make(uint32_t{}) : make(uint64_t{});
}

Action decode_load(Decoder& decoder) {
  const Transfer transfer = take_transfer(decoder);
  // Hints to the caches change no result.
  decoder.take_any({"ca", "cg", "cs", "lu", "cv"});
  if (transfer.space == Space::global) decoder.take("nc");
  const std::vector<Row> to = decoder.results(transfer.count, transfer.type, Decoder::or_wider);
  const Address address = decoder.address();
  const Extension extend(transfer.type);
  return with_element(transfer.type.bits, [&]<typename Element>(Element) -> Action {
    return [=](Warp& warp, Mask active) {
      for (const int lane : LanesOf{active}) {
        const std::byte* from = load(warp, lane, resolve(transfer.space, address.of(warp, lane)),
                                     transfer.count * sizeof(Element));
        for (const Row row : to) {
          Element element;
          std::memcpy(&element, from, sizeof element);
          warp[row][lane] = extend(element);
          from += sizeof element;
        }
      }
    };
  });
}

Action decode_store(Decoder& decoder) {
  const Transfer transfer = take_transfer(decoder);
  decoder.take_any({"wb", "cg", "cs", "wt"});
  const Address address = decoder.address();
  const std::vector<Row> from = decoder.sources(transfer.count, transfer.type, Decoder::or_wider);
  return with_element(transfer.type.bits, [&]<typename Element>(Element) -> Action {
    return [=](Warp& warp, Mask active) {
      for (const int lane : LanesOf{active}) {
        std::array<Element, 4> elements;
        for (size_t i = 0; i < from.size(); ++i)
          elements[i] = static_cast<Element>(warp[from[i]][lane]);
        store(warp, lane, resolve(transfer.space, address.of(warp, lane)),
              std::as_bytes(std::span(elements.data(), from.size())));
      }
    };
  });
}

/// Blocks and lanes run one after another, so each addition is atomic as it is.
Action decode_atomic(Decoder& decoder) {
  if (take_space(decoder) != Space::global || !decoder.take("add"))
    throw Fault("only additions in global memory are known");
  const Type type = decoder.take_type({"u32", "s32", "f32"});
  const bool is_float = type.kind == Type::floating;
  const Row to = decoder.result(type);
  const Address address = decoder.address();
  const Row from = decoder.source(type);
  return [=](Warp& warp, Mask active) {
    for (const int lane : LanesOf{active}) {
      std::byte* place = writable(warp, lane, {Space::global, address.of(warp, lane)}, 4);
      uint32_t old = 0;
      std::memcpy(&old, place, sizeof old);
      const auto term = static_cast<uint32_t>(warp[from][lane]);
      const uint32_t sum =
          is_float ? std::bit_cast<uint32_t>(std::bit_cast<float>(old) + std::bit_cast<float>(term))
                   : old + term;
      std::memcpy(place, &sum, sizeof sum);
      warp[to][lane] = old;
    }
  };
}

Action convert_address(Decoder& decoder) {
  const bool is_from_generic = decoder.take("to");
  const Space space = take_space(decoder);
  if (space == Space::generic) throw Fault("it needs a space");
  if (space == Space::param) decoder.needs(70, 77);
  const Type type = decoder.take_type({"u64"});
  const uint64_t window = static_cast<uint64_t>(space) << space_shift;
  const Row to = decoder.result(type);
  return lanewise(to, {decoder.source(type)},
                  [offset = is_from_generic ? -window : window](uint64_t a, uint64_t, uint64_t) {
                    return a + offset;
                  });
}

constexpr Opcode opcodes[]{
    {"ld", decode_load}, {"st", decode_store}, {"atom", decode_atomic}, {"cvta", convert_address}};

}  // namespace

const std::byte* load(Warp& warp, int lane, Place place, uint32_t size) {
  if (place.space == Space::shared) {
    return warp.block.shared.read(warp.order.observer(lane), warp.access_by(lane), place.address,
                                  size);
  }
  if (place.space != Space::param) return writable(warp, lane, place, size);
  const std::vector<std::byte>& parameters = warp.block.launch.parameters;
  check_alignment(place.address, size);
  check_within(place.address, size, parameters.size(), "the parameters");
  return &parameters[place.address];
}

void store(Warp& warp, int lane, Place place, std::span<const std::byte> data) {
  if (place.space == Space::shared) {
    warp.block.shared.write(warp.order.observer(lane), warp.access_by(lane), place.address, data);
  } else {
    std::memcpy(writable(warp, lane, place, data.size()), data.data(), data.size());
  }
}

Opcodes memory_opcodes() { return opcodes; }

}  // namespace ptx
