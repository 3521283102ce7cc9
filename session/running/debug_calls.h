#pragma once

#include <functional>
#include <string>

#include "runtime/vm/executor.h"

namespace hone {

/// Is given the name in a `debug` call, and one of its values.
using DebugListener = std::function<void(const std::string& name, const Tensor& value)>;

/// Registers a function for each name that only `debug` calls of `module` use.
void listen_to_debug_calls(Executor& executor, const Module& module, const DebugListener& listener);

}  // namespace hone
