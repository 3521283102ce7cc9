#pragma once

#include "compiler/backends/probes.h"
#include "runtime/target/target.h"

namespace hone::cpu {

RooflineProbes probes_for(const Target& target);

}  // namespace hone::cpu
