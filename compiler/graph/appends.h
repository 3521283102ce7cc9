#pragma once

#include <vector>

#include "compiler/graph/graph.h"

namespace hone {

/// A kernel call that makes a result of its function by adding rows to the end of a parameter, as a
/// decoder does with its keys and values. It points into the function.
///
///     y[h, t < past + n, d] = select(t < past, x[h, t, d], ...)
struct Append {
  const Node* node = nullptr;
  size_t input = 0;  ///< The kernel's, which it reads nowhere else.
  size_t axis = 0;   ///< The parameter's extent along it is a symbolic size.
  size_t parameter = 0;
  size_t result = 0;

  const KernelCall& call() const { return std::get<KernelCall>(node->operation); }
};

/// In the order of the results. The call may lie in a branch.
std::vector<Append> find_appends(const Function& function);

/// Whether two shapes differ only in sizes that are namesakes.
bool are_namesakes(const Function& function, const Shape& first, const Shape& second);

}  // namespace hone
