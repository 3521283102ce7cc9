#pragma once

#include <optional>
#include <string>

#include "compiler/graph/graph.h"

/// Structural equality. It ignores the names of functions, values, sizes, kernels, stages and axes;
/// whether equal subexpressions are shared; and the order of pure nodes, and any that are
/// unused. Kernels are compared in canonical form, and constants bit for bit.
namespace hone {

struct Difference {
  std::string path;  ///< Such as "main.results[0].args[1].kernel.stages[0]".
  std::string left;
  std::string right;
};

/// Compares "main" and what it refers to, then the other functions in order.
std::optional<Difference> first_difference(const Program& left, const Program& right);

/// Compares two functions, and what they refer to.
std::optional<Difference> first_difference(const Program& left, const std::string& left_function,
                                           const Program& right, const std::string& right_function);

}  // namespace hone
