#pragma once

#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/kernel/rename.h"

namespace hone {

/// The symbolic sizes that the function's types and `BindSize` nodes mention, in order of first
/// appearance as a whole extent.
std::vector<std::string> sizes_of(const Function& function);

/// Replaces sizes in a tensor's type or a closure's signature.
Value bind_sizes(const Value& value, const Bindings& sizes);

/// What to replace in a function, all at once.
struct Substitution {
  Renaming values;
  Bindings sizes;  ///< One that a `BindSize` binds must map to a size.
  Renaming functions;
};

Function substitute(const Function& function, const Substitution& substitution);

/// Copies the function `name` and all that it refers to, nested functions included. The copy comes
/// first. Its functions, values and symbolic sizes have names that `program` does not use.
std::vector<Function> copy_function(const Program& program, const std::string& name);

}  // namespace hone
