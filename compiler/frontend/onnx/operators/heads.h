#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/frontend/onnx/operators/node_import.h"

/// What the attention operators share.
namespace hone::onnx {

/// An attribute that must be positive.
int64_t head_count(NodeImport& n, const std::string& attribute);

/// [batch, length, heads * depth] as [batch, length, heads, depth].
Value split_heads(ops::Emitter& graph, const Value& x, const Expr& heads);

/// [batch, length, heads * depth] as [batch, heads, length, depth], and the inverse.
Value heads_first(ops::Emitter& graph, const Value& x, const Expr& heads);
Value merge_heads(ops::Emitter& graph, const Value& x);

/// `rows` after `past`, if there is one, along the last axis but one.
Value after_past(ops::Emitter& graph, const std::optional<Value>& past, const Value& rows);

/// Rows of a table that has one for each position: those that `positions` lists, or `count` rows
/// from `first`.
Value rows_at(ops::Emitter& graph, const Value& table, const Value& positions);
Value rows_from(ops::Emitter& graph, const Value& table, const Expr& first, const Expr& count);

/// The attribute "scale" of ONNX Runtime's operators, in which 0 stands for the default.
std::optional<double> score_scale(NodeImport& n);

}  // namespace hone::onnx
