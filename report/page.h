#pragma once

#include <string>
#include <vector>

#include "report/digest.h"

namespace hone {

/// A whole HTML document, which loads nothing and runs no script.
std::string report_page(const std::vector<ModelDigest>& models);

}  // namespace hone
