#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/frontend/onnx/operators/node_import.h"

namespace hone::onnx {

/// The newest version of the default domain whose operators these follow.
inline constexpr int64_t newest_opset = 29;

/// For each `Node::op`, what emits it and gives its outputs in order.
using OperatorTable = std::map<std::string, std::function<ops::Results(NodeImport&)>>;

const OperatorTable& operators();

void add_attention_operators(OperatorTable& table);
void add_contrib_attention_operators(OperatorTable& table);
void add_control_operators(OperatorTable& table);
void add_elementwise_operators(OperatorTable& table);
void add_encoded_operators(OperatorTable& table);
void add_fused_operators(OperatorTable& table);
void add_group_query_attention(OperatorTable& table);
void add_image_operators(OperatorTable& table);
void add_indexing_operators(OperatorTable& table);
void add_quantized_operators(OperatorTable& table);
void add_random_operators(OperatorTable& table);
void add_recurrent_operators(OperatorTable& table);
void add_reduction_operators(OperatorTable& table);
void add_sequence_operators(OperatorTable& table);
void add_shape_operators(OperatorTable& table);
void add_signal_operators(OperatorTable& table);
void add_source_operators(OperatorTable& table);
void add_window_operators(OperatorTable& table);

}  // namespace hone::onnx
