#pragma once

#include <functional>
#include <string_view>

#include "compiler/graph/graph.h"
#include "runtime/target/target.h"

namespace hone {

/// Is shown the program after each pass.
using PassObserver = std::function<void(std::string_view pass, const Program&)>;

/// Turns an imported or parsed program into the kernels that are tuned and compiled. Functions keep
/// their parameters and results, and every `Constant` argument is marked `Input::is_constant`. The
/// outcome depends on nothing but the program and the target.
Program optimize(const Program& program, const Target& target, const PassObserver& observer = {});

}  // namespace hone
