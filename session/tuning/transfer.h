#pragma once

#include <string>
#include <vector>

#include "compiler/backends/space.h"
#include "database/database.h"

/// What tuning one task says about another.
namespace hone {

/// The winners of the same problem and sizes on a near identity, such as another thread count, or
/// under other conditions. The nearest is first. They are unmeasured here, so they only seed a
/// search.
std::vector<std::string> near_winners(const Database& database, const StoredTask& task);

/// The winners of the few other tasks of the same structure with the nearest extents, nearest
/// first. They only seed a search: unmeasured, they are slower than the default as often as faster.
std::vector<Schedule> nearest_winners(const Database& database, const Kernel& kernel,
                                      const SpaceOptions& options, const Target& target);

}  // namespace hone
