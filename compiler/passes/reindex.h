#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "compiler/kernel/kernel.h"

/// Edits that make a kernel read or write the same elements at other indices.
namespace hone {

/// The indices in the shape `to` of the element at `indices` in the shape `from`. Runs of
/// dimensions with equal products are matched, so only dimensions that are split need a division.
std::vector<Expr> reindex(const std::vector<Expr>& indices, const Shape& from, const Shape& to);

/// Renames the axes of `kernel` that `other` uses as sizes.
Kernel avoid_sizes_of(const Kernel& other, const Kernel& kernel);

using IndexMap = std::function<std::vector<Expr>(const std::vector<Expr>&)>;

/// Gives the kernel's input number `input` another shape, in which `place` finds each element.
Kernel reshape_input(Kernel kernel, size_t input, const Shape& shape, const IndexMap& place);

enum class Inputs : uint8_t { kept, reshaped };

/// Gives a kernel's one output another shape, along with the tensors that lead to it in place.
std::optional<Kernel> reshape_output(const Kernel& kernel, const Shape& shape, Inputs inputs);

}  // namespace hone
