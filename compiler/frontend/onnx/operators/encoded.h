#pragma once

#include <optional>

#include "compiler/frontend/onnx/operators/node_import.h"

/// How standard operators keep weights encoded. Each function that gives an optional emits nothing
/// when it gives null, and its operator then takes the usual way.
namespace hone::onnx {

/// `DequantizeLinear` of 4-bit integers, or of constant 8-bit ones in blocks.
std::optional<Value> dequantize_encoded(NodeImport& n);

/// Notes that `result` is the first input, a matrix, transposed.
void note_transposition(NodeImport& n, const Value& result);

/// The first input times the second. Only a matrix can be transposed.
std::optional<Value> multiply_by_encoded(NodeImport& n, bool transpose_a, bool transpose_b);

std::optional<Value> gather_encoded(NodeImport& n, size_t axis);

}  // namespace hone::onnx
