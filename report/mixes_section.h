#pragma once

#include "database/decisions.h"
#include "report/html.h"

namespace hone::page {

/// What `hone tune --max-error` found: speed against error, and the layers that had to stay wide.
Html mixes_section(const StoredMixes& stored);

}  // namespace hone::page
