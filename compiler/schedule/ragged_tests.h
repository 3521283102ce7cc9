#pragma once

#include <vector>

#include "compiler/kernel/kernel.h"

namespace hone {

/// The tests `r < bound` that a reduction's `term` must pass to count, where `r` is a reduced axis
/// of symbolic extent and data gives the bound:
///
///     sum(select(r < length[i], x[i, r], 0) for r < longest)
std::vector<Expr> ragged_tests(const Stage& stage, const Expr& term);

}  // namespace hone
