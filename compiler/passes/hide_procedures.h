#pragma once

#include <map>
#include <string>

#include "compiler/graph/graph.h"

namespace hone {

/// Passes reason about stages, and a procedure's loops are not theirs to change. So while they run,
/// each such kernel stands in the graph as the call of a function, which no pass looks into.
class HiddenProcedures {
 public:
  explicit HiddenProcedures(Program& program);

  /// Puts the kernels back, and marks their inputs that are constants.
  Program revealed(Program program) const;

 private:
  std::map<std::string, Kernel> kernels_;  ///< By the names of those functions.
};

}  // namespace hone
