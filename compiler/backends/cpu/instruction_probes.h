#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/backends/probes.h"
#include "runtime/target/target.h"

namespace hone::cpu {

/// For the target's rows with tile registers, which have run only on a model of them.
std::vector<InstructionProbe> instruction_probes_for(const Target& target);

/// The target less the feature that each of these rows alone needs.
Target without_instructions(Target target, const std::set<std::string>& names);

}  // namespace hone::cpu
