#pragma once

#include <functional>
#include <string_view>

#include "compiler/graph/graph.h"
#include "compiler/passes/region.h"
#include "runtime/target/target.h"

namespace hone {

/// Is shown the program after each pass.
using PassObserver = std::function<void(std::string_view pass, const Program&)>;

/// Turns an imported or parsed program into the kernels that are tuned and compiled. Functions keep
/// their parameters and results, and every `Constant` argument is marked `Input::is_constant`. The
/// outcome depends on nothing but the program, the target and what is chosen for each region.
Program optimize(const Program& program, const Target& target, const PassObserver& observer = {},
                 const Chooser& choose = choose_default);

}  // namespace hone
