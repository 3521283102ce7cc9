#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/target/json.h"

/// A target has three parts.
///
///     identity      architecture and vector width, CPU or GPU model, threads   the records' key
///     capabilities  other features, a GPU's limits, the driver's version       what is legal
///     prices        caches                                                     the analytic model
///
/// A field of `Target` is no part of the identity unless `identity_of` names it, so a new one
/// orphans no record.
namespace hone {

/// "x86_64-linux-gnu:znver4 vectors=64 threads=2", or "cuda:Orin capability=87 units=8". The text
/// is hashed into stored keys, so it never changes.
///
/// A CPU whose wide vectors are masked is another architecture: its default schedules are others,
/// and its best may be half as fast as the default of the same CPU unmasked.
std::string identity_of(const Target& target);

/// The widest vector, in bytes, for which the CPU has a dot product of 8-bit integers; 0 for none.
int dot_product_bytes(const Target& target);

/// Those of `differences` that keep two targets' records apart.
std::vector<TargetDifference> identity_differences(const Target& first, const Target& second);

/// How much to doubt that what is fast on one target is fast on the other. It is 0 for one
/// identity, and then grows with the difference in threads, in vector width and in model. There is
/// none between a CPU and a GPU, whose schedules are of different kinds.
std::optional<double> identity_distance(const Target& first, const Target& second);

}  // namespace hone
