#pragma once

#include <optional>
#include <string_view>

#include "compiler/kernel/syntax/tokens.h"
#include "compiler/kernel/tuple.h"

namespace hone {

/// Whether `name` is one of the reductions that stand for a `reduce` with a fixed combiner.
bool is_built_in_reduction(std::string_view name);

/// `stage`, whose value is that of each point, as that reduction. Throws `InputError`.
Stage built_in_reduction(std::string_view name, const Stage& stage);

/// Parses the braces that follow `reduce(...)`. `terms` give the accumulators their types, and a
/// result that is only numbers takes the type `expected`.
TupleCombiner parse_tuple_combiner(Tokens& tokens, const Tuple& terms,
                                   std::optional<DType> expected);

}  // namespace hone
