#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/loops/loop_builder.h"

namespace hone::gpu {

/// An element of a buffer, which is touched only where `guard` holds.
struct Element {
  Expr index;
  Expr guard;
};

/// The type that a buffer holds for `dtype`.
DType buffer_type(DType dtype);

inline constexpr int64_t most_vector_lanes = 4;

// Both use one vector, of up to `most_lanes`, for each aligned run of neighbours under one guard.
// Values are in the register type of `dtype`.

/// An element whose guard fails is 0.
std::vector<Expr> read_elements(LoopBuilder& builder, const std::string& buffer, DType dtype,
                                std::span<const Element> elements,
                                int64_t most_lanes = most_vector_lanes);

void write_elements(LoopBuilder& builder, const std::string& buffer, DType dtype,
                    std::span<const Element> elements, std::span<const Expr> values,
                    int64_t most_lanes = most_vector_lanes);

}  // namespace hone::gpu
