#pragma once

#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace hone {

/// For each node of the block, the values that are dead after it. Only `parameters` and the values
/// that the block's own nodes define are considered; a use in a branch is a use by its `If`, and
/// the block's results never die.
std::vector<std::vector<std::string>> find_deaths(const Block& block,
                                                  const std::vector<Value>& parameters = {});

}  // namespace hone
