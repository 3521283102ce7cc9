#include "compiler/frontend/onnx/operators/table.h"

namespace hone::onnx {

const OperatorTable& operators() {
  static const OperatorTable table = [] {
    OperatorTable all;
    add_attention_operators(all);
    add_contrib_attention_operators(all);
    add_control_operators(all);
    add_elementwise_operators(all);
    add_encoded_operators(all);
    add_fused_operators(all);
    add_group_query_attention(all);
    add_image_operators(all);
    add_indexing_operators(all);
    add_quantized_operators(all);
    add_random_operators(all);
    add_recurrent_operators(all);
    add_reduction_operators(all);
    add_sequence_operators(all);
    add_shape_operators(all);
    add_signal_operators(all);
    add_source_operators(all);
    add_window_operators(all);
    return all;
  }();
  return table;
}

}  // namespace hone::onnx
