#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/base/tensor.h"

/// An ONNX file as plain data, so that only the reader sees protobuf.
namespace hone::onnx {

struct Graph;

/// Inside a function, stands for the caller's attribute of this name.
struct AttributeReference {
  std::string name;
};

/// Something that Hone cannot represent, such as a tensor of strings. An attribute is refused only
/// when it is read.
struct Unsupported {
  std::string what;
};

using Attribute = std::variant<Unsupported, int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>, std::vector<std::string>, Tensor,
                               std::shared_ptr<const Graph>, AttributeReference>;
using Attributes = std::map<std::string, Attribute>;

struct Node {
  std::string name;

  /// "Conv"; outside the default domain, "com.microsoft.QGemm"; for an overload, "my.Block:small".
  std::string op;
  std::vector<std::string> inputs;  ///< An optional one that is left out has an empty name.
  std::vector<std::string> outputs;
  Attributes attributes;
};

/// A number, or a name, which is empty when nothing is known.
using Dimension = std::variant<int64_t, std::string>;

struct InputType {
  DType dtype;
  std::vector<Dimension> shape;
};

struct GraphInput {
  std::string name;
  std::variant<Unsupported, InputType> type;
  bool has_initializer = false;
};

/// 4-bit integers, two to a byte. The first is in the low bits, and rows have no gaps.
struct PackedTensor {
  Tensor bytes;
  std::vector<int64_t> shape;
  bool is_signed = false;
};

struct Initializer {
  std::string name;
  std::variant<Unsupported, Tensor, PackedTensor> value;
};

struct Graph {
  std::vector<GraphInput> inputs;  ///< Those that have an initializer come last.
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;  ///< See `in_running_order`.
  std::vector<std::string> outputs;
  std::map<std::string, InputType> declared;  ///< The types that the file gives to nodes' results.
};

struct LocalFunction {
  std::vector<std::string> inputs;
  Graph body;
  Attributes defaults;
  std::optional<int64_t> opset;
};

struct Model {
  Graph graph;
  int64_t opset = 0;                               ///< Of the default domain.
  std::map<std::string, LocalFunction> functions;  ///< By the `op` of the nodes that call them.
  int64_t ir_version = 0;
};

/// Throws `InputError` for a file that is no model, and for external data that is missing or lies
/// outside the model's folder.
Model read_model(const std::filesystem::path& path);

/// Elements of a `TensorProto.DataType` that lie at `data`, which must outlive the result.
Initializer view_initializer(std::string name, int64_t code, const std::vector<int64_t>& shape,
                             const void* data);

/// The type of an input with that `TensorProto.DataType`.
std::variant<Unsupported, InputType> input_type(int64_t code, std::vector<Dimension> shape);

/// What `Node::op` is for an operator of this domain.
std::string operator_name(const std::string& domain, const std::string& name);

/// The type that a `TensorProto.DataType` stands for. Throws `InputError` if Hone has none.
DType dtype_from_code(int64_t code);

}  // namespace hone::onnx
