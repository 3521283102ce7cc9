// The instructions on an mbarrier.
#include "tests/ptx/instructions/instructions.h"
#include "tests/ptx/instructions/memory.h"

namespace ptx {
namespace {

/// Takes the space and the type too.
SharedAddress take_mbarrier(Decoder& decoder) {
  decoder.needs(80, 70);
  decoder.take_type({"b64"});
  const bool is_generic = !decoder.take_shared();
  return {decoder.address(), is_generic};
}

/// These only spell out the default.
void take_ordering(Decoder& decoder, std::string_view semantics) {
  if (decoder.take(semantics)) decoder.needs(80, 80);
  if (decoder.take("cta")) decoder.needs(80, 80);
}

uint32_t word(Warp& warp, Row row, int lane) { return static_cast<uint32_t>(warp[row][lane]); }

Action initialise(Decoder& decoder) {
  const SharedAddress address = take_mbarrier(decoder);
  return [=, arrivals = decoder.source(b32)](Warp& warp, Mask active) {
    Block& block = warp.block;
    for (const int lane : LanesOf{active}) {
      Access access = warp.access_by(lane);
      access.engine = Engine::mbarrier;
      const uint64_t at = address.of(warp, lane);
      block.shared.write(warp.order.observer(lane), access, at, std::array<std::byte, 8>{});
      const auto agent =
          static_cast<Agent>(block.warps.size() * agents_per_warp + block.mbarriers.size());
      block.mbarriers.try_emplace(at, agent, Moment{warp.order.thread(lane), warp.order.now()},
                                  access.line, word(warp, arrivals, lane));
    }
  };
}

Action fence_initialisation(Decoder& decoder) {
  decoder.needs(90, 80);
  return [](Warp& warp, Mask active) {
    for (auto& [address, mbarrier] : warp.block.mbarriers) {
      for (const int lane : LanesOf{active})
        mbarrier.fence({warp.order.thread(lane), warp.order.now()});
    }
  };
}

/// The state that it returns is poison, since the only wait here is by parity.
Action arrive(Decoder& decoder) {
  const bool expects = decoder.take("expect_tx");
  if (expects) decoder.needs(90, 80);
  take_ordering(decoder, "release");
  const Row state = decoder.result(b64);
  const SharedAddress address = take_mbarrier(decoder);
  const Row bytes = expects ? decoder.source(b32) : decoder.constant(0);
  const bool has_count = !expects && decoder.has_operand();
  if (has_count) decoder.needs(90, 78);
  const Row count = has_count ? decoder.source(b32) : decoder.constant(1);
  return [=](Warp& warp, Mask active) {
    for (const int lane : LanesOf{active}) {
      Mbarrier& mbarrier = warp.block.mbarrier_at(warp, lane, address.of(warp, lane));
      mbarrier.expect(word(warp, bytes, lane));
      mbarrier.arrive(warp.order, lane, word(warp, count, lane));
      warp[state][lane] = poison;
    }
  };
}

/// It may suspend a thread for as long as it likes, so here it never gives false.
Action try_wait(Decoder& decoder) {
  decoder.needs(90, 78);
  decoder.take_one({"parity"});
  take_ordering(decoder, "acquire");
  const Row done = decoder.result(pred);
  const SharedAddress address = take_mbarrier(decoder);
  const Row parity = decoder.source(b32);
  if (decoder.has_operand()) decoder.source(b32);  // A hint of how long to suspend.
  return [=](Warp& warp, Mask active) {
    std::map<Mbarrier*, Mask> waiters;
    for (const int lane : LanesOf{active}) {
      const uint32_t wanted = word(warp, parity, lane);
      if (wanted > 1) throw Fault("a parity is 0 or 1, not {}", wanted);
      Mbarrier& mbarrier = warp.block.mbarrier_at(warp, lane, address.of(warp, lane));
      warp.must_retry |= !mbarrier.try_wait(warp.block.shared, wanted);
      waiters[&mbarrier] |= only(lane);
    }
    if (warp.must_retry) return;
    for (const auto& [mbarrier, lanes] : waiters) mbarrier->acquire(warp.order, lanes);
    assign(warp[done], active, [](int) { return 1; });
  };
}

constexpr Opcode opcodes[]{{"mbarrier.init", initialise},
                           {"fence.mbarrier_init.release.cluster", fence_initialisation},
                           {"mbarrier.arrive", arrive},
                           {"mbarrier.try_wait", try_wait}};

}  // namespace

Opcodes mbarrier_opcodes() { return opcodes; }

}  // namespace ptx
