#pragma once

#include <vector>

#include "database/benchmarks.h"
#include "report/html.h"

namespace hone::page {

/// A plot for each file, sizes and target. `records` are in order of time.
Html history_section(const std::vector<BenchRecord>& records);

}  // namespace hone::page
