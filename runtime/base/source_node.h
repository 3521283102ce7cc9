#pragma once

#include <string>
#include <vector>

namespace hone {

/// A node of an ONNX model, or an operation in a `.hone` file. Both strings may hold any bytes.
struct SourceNode {
  std::string op;    ///< "Conv", "matmul".
  std::string name;  ///< The ONNX node's, or else its first output's; "line 12".

  auto operator<=>(const SourceNode&) const = default;
};

/// What one call of a kernel computes, in the model's order.
using SourceNodes = std::vector<SourceNode>;

}  // namespace hone
