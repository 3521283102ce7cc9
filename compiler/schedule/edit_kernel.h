#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"

/// What rewrites and packing use to add stages to a kernel.
namespace hone {

/// `wanted`, lengthened until no tensor, axis or size of the kernel has that name.
std::string fresh_name(const Kernel& kernel, std::string wanted);

/// What a load of the stage `map` at `indices` would give.
Expr value_at(const Stage& map, const std::vector<Expr>& indices);

/// Replaces each stage that `expand` gives stages for with those stages. Nothing if it gives none.
std::optional<Kernel> expand_stages(const Kernel& kernel,
                                    const std::function<std::vector<Stage>(const Stage&)>& expand);

}  // namespace hone
