#pragma once

#include "compiler/ops/emitter.h"

namespace hone::ops {

/// The distinct rows of a matrix. All three are `i64` vectors.
struct DistinctRows {
  Value firsts;  ///< For each distinct row, where it first occurs.
  Value groups;  ///< For each row of the matrix, which distinct row it is.
  Value counts;
};

/// They come in lexicographic order if `sorted`, and else in order of first occurrence.
DistinctRows distinct_rows(Emitter& graph, const Value& matrix, bool sorted);

}  // namespace hone::ops
