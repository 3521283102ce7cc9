#pragma once

#include <vector>

#include "database/upkeep.h"
#include "report/digest.h"
#include "session/problems/source/settings.h"

namespace hone {

/// The one with the greatest spread is first. Throws `InputError` for a trial that it cannot read.
std::vector<ParameterEffect> effects_of(const std::vector<source::Parameter>& parameters,
                                        const std::vector<DatedTrial>& trials);

}  // namespace hone
