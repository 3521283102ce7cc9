#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace hone {

/// By name, and called as an executor calls them: `results` is allocated if the call fills it.
using HostFunctions =
    std::map<std::string,
             std::function<void(std::span<const Tensor> args, std::vector<Tensor>& results)>>;

/// Runs "main" with the kernel interpreter: the reference for the passes and the VM. It checks the
/// type of every value. Throws `InputError` where a compiled program's call would fail.
std::vector<Tensor> interpret(const Program& program, const std::vector<Tensor>& inputs,
                              const HostFunctions& host_functions = {});

}  // namespace hone
