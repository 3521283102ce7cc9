#pragma once

#include <functional>
#include <vector>

#include "compiler/graph/graph.h"

namespace hone {

/// The types of a loop's results, given the values that its body gives. An extent that only the
/// turns decide gets a new size.
std::vector<TensorType> result_types(const Repeat& loop, const std::vector<Value>& given,
                                     const std::function<bool(const std::string& size)>& is_outer,
                                     const std::function<Expr()>& new_size);

}  // namespace hone
