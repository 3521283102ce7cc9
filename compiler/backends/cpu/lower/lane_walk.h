#pragma once

#include <optional>
#include <vector>

#include "compiler/loops/loop_builder.h"

/// How an index moves across a vector's lanes. `lane` is the variable that numbers them,
/// from 0 to `lanes` - 1.
namespace hone {

/// Whether each step along `axis` adds one to `index`.
bool is_consecutive_along(const Expr& index, const std::string& axis);

/// Each lane's distance from the first, if all are constants: 0, 0, 1, 1 for `(4 * i + lane) / 2`.
std::optional<std::vector<int64_t>> lane_offsets(const Expr& index, const Expr& lane, int lanes,
                                                 const LoopBuilder& builder);

/// Where `holds`, lane i is at `first` + i.
struct StraightWalk {
  Expr first;
  Expr holds;
};

/// For an index that steps by one between the places where it wraps, reflects or is clamped.
std::optional<StraightWalk> straight_walk(const Expr& index, const Expr& lane, int lanes,
                                          const LoopBuilder& builder);

}  // namespace hone
