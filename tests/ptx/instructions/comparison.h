#pragma once

#include "tests/ptx/instructions/decoder.h"

/// What setp has in common for integers and floats.
namespace ptx {

/// How two values can stand. A comparison is the set for which it holds.
enum Relation : unsigned { less = 1, equal = 2, greater = 4, unordered = 8 };

/// Decodes the operands. `compare(a, b)` gives a bit for each element of `type`.
template <typename Compare>
Action set_predicates(Decoder& decoder, Type type, Compare compare) {
  const std::optional<int> combiner = decoder.take_any({"and", "or", "xor"});
  const bool has_second = decoder.peek().kind == Operand::pair;
  const auto results = decoder.result_and_predicate(pred);
  const Row a = decoder.source(type);
  const Row b = decoder.source(type);
  if (!combiner && !has_second) {
    return lanewise(results.first, {a, b},
                    [=](uint64_t x, uint64_t y, uint64_t) { return compare(x, y); });
  }
  const Condition condition =
      combiner ? decoder.condition() : Condition{decoder.constant(1), false};
  return [=](Warp& warp, Mask active) {
    for (const int lane : LanesOf{active}) {
      const uint64_t holds = compare(warp[a][lane], warp[b][lane]);
      const bool other = condition.of(warp, lane);
      const auto combine = [&](bool own) {
        return std::array{own && other, own || other, own != other}[combiner.value_or(0)];
      };
      warp[results.first][lane] = combine((holds & 1) != 0);
      warp[results.second][lane] = combine(type.count == 2 ? (holds & 2) != 0 : holds == 0);
    }
  };
}

}  // namespace ptx
