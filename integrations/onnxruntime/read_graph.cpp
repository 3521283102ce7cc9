#include "integrations/onnxruntime/read_graph.h"

#include <algorithm>

namespace hone::ort {
namespace {

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), [](const Ort::ConstValueInfo& value) {
    return value == nullptr ? "" : value.GetName();
  });
  return names;
}

std::variant<onnx::Unsupported, onnx::InputType> type_of(const Ort::ConstValueInfo& value) {
  const OrtTypeInfo* known = nullptr;
  const Ort::Status status(Ort::GetApi().GetValueInfoTypeInfo(value, &known));
  const Ort::ConstTypeInfo type(known);
  if (known == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR)
    return onnx::Unsupported{"no tensor"};
  const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
  if (!tensor.HasShape()) return onnx::Unsupported{"a tensor of unknown rank"};
  const std::vector<const char*> names = tensor.GetSymbolicDimensions();
  std::vector<onnx::Dimension> shape;
  for (const int64_t extent : tensor.GetShape())
    shape.push_back(extent >= 0 ? onnx::Dimension(extent) : std::string(names[shape.size()]));
  return onnx::input_type(tensor.GetElementType(), shape);
}

onnx::Initializer view_of(const std::string& name, const Ort::ConstValue& value) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  return onnx::view_initializer(name, type.GetElementType(), type.GetShape(),
                                value.GetTensorRawData());
}

Tensor copy_of(const Tensor& tensor) {
  const Tensor copy(tensor.dtype(), tensor.shape());
  std::ranges::copy(tensor.bytes(), copy.bytes().begin());
  return copy;
}

onnx::Attribute tensor_in(const Ort::ConstOpAttr& attribute) {
  Ort::Value value;
  Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(value));
  const onnx::Initializer view = view_of("", value.GetConst());
  const auto* tensor = std::get_if<Tensor>(&view.value);
  if (tensor == nullptr) return onnx::Unsupported{"such elements"};
  return copy_of(*tensor);
}

template <typename T>
T value_in(const Ort::ConstOpAttr& attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <typename T>
std::vector<T> list_in(const Ort::ConstOpAttr& attribute) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

onnx::Attribute read_attribute(const Ort::ConstOpAttr& attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      return value_in<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT:
      return double{value_in<float>(attribute)};
    case ORT_OP_ATTR_STRING:
      return value_in<std::string>(attribute);
    case ORT_OP_ATTR_INTS:
      return list_in<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS: {
      const std::vector<float> values = list_in<float>(attribute);
      return std::vector<double>(values.begin(), values.end());
    }
    case ORT_OP_ATTR_STRINGS:
      return list_in<std::string>(attribute);
    case ORT_OP_ATTR_TENSOR:
      return tensor_in(attribute);
    default:
      return onnx::Unsupported{"such a type"};
  }
}

onnx::Graph graph_of(const Ort::ConstGraph& graph);

/// ONNX Runtime frees a branch or a body with its node.
onnx::Graph with_own_weights(onnx::Graph graph) {
  for (Tensor* weight : weights_of(graph)) *weight = copy_of(*weight);
  return graph;
}

onnx::Node read_node(const Ort::ConstNode& node) {
  onnx::Node read{node.GetName(), onnx::operator_name(node.GetDomain(), node.GetOperatorType()),
                  names_of(node.GetInputs()), names_of(node.GetOutputs())};
  const char* owner = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &owner));
  // A node that an earlier provider has taken is an operator that Hone does not know.
  if (owner != nullptr && *owner != 0) read.op = onnx::operator_name(owner, read.op);
  for (const auto& [name, graph] : node.GetSubgraphs())
    read.attributes[name] = std::make_shared<const onnx::Graph>(with_own_weights(graph_of(graph)));
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
    if (!read.attributes.contains(attribute.GetName()))
      read.attributes[attribute.GetName()] = read_attribute(attribute);
  }
  return read;
}

onnx::Graph graph_of(const Ort::ConstGraph& graph) {
  onnx::Graph read{.outputs = names_of(graph.GetOutputs())};
  for (const Ort::ConstValueInfo& input : graph.GetInputs()) {
    if (!input.IsConstantInitializer()) read.inputs.push_back({input.GetName(), type_of(input)});
  }
  for (const Ort::ConstValueInfo& initializer : graph.GetInitializers()) {
    if (!initializer.IsConstantInitializer() || initializer.IsFromOuterScope()) continue;
    Ort::ConstValue value;
    Ort::ThrowOnError(initializer.GetInitializer(value));
    read.initializers.push_back(view_of(initializer.GetName(), value));
  }
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    read.nodes.push_back(read_node(node));
    for (const Ort::ConstValueInfo& output : node.GetOutputs()) {
      if (output == nullptr) continue;
      const auto type = type_of(output);
      if (const auto* known = std::get_if<onnx::InputType>(&type))
        read.declared[output.GetName()] = *known;
    }
  }
  return read;
}

}  // namespace

std::vector<Tensor*> weights_of(onnx::Graph& graph) {
  std::vector<Tensor*> weights;
  for (auto& [name, value] : graph.initializers) {
    if (auto* tensor = std::get_if<Tensor>(&value)) weights.push_back(tensor);
    if (auto* packed = std::get_if<onnx::PackedTensor>(&value)) weights.push_back(&packed->bytes);
  }
  return weights;
}

onnx::Model read_graph(const Ort::ConstGraph& graph) {
  onnx::Model model{graph_of(graph), 1};
  for (const auto& [domain, version] : graph.GetOperatorSets()) {
    if (onnx::operator_name(domain, "").empty()) model.opset = version;
  }
  return model;
}

}  // namespace hone::ort
