#include "session/running/debug_calls.h"

#include <map>

#include "runtime/vm/loaded_module.h"

namespace hone {

void listen_to_debug_calls(Executor& executor, const Module& module,
                           const DebugListener& listener) {
  std::map<std::string, bool> does_work;
  for (const vm::Function& function : module.loaded().executable.functions) {
    for (const vm::Instruction& call : function.code) {
      if (call.opcode == vm::Opcode::call_host)
        does_work[call.text] |= call.flag || !call.results.empty();
    }
  }
  for (const auto& entry : does_work) {
    if (entry.second) continue;
    executor.register_function(
        entry.first, [listener, name = entry.first](std::span<const Tensor> values, auto&) {
          for (const Tensor& value : values) listener(name, value);
        });
  }
}

}  // namespace hone
