#pragma once

#include <string>
#include <vector>

#include "database/benchmarks.h"
#include "report/digest.h"

namespace hone {

/// A whole HTML document, which loads nothing and runs no script.
std::string report_page(const std::vector<ModelDigest>& models,
                        const std::vector<BenchRecord>& history);

}  // namespace hone
