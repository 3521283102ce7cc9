#include "compiler/frontend/onnx/old_opsets.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "compiler/ops/kernel_builder.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {
namespace {

constexpr auto broadcasting = std::to_array<std::string_view>(
    {"Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"});

/// Removes the attribute and gives it, if it is a `T`. Any other is left, to be refused by name.
template <typename T>
std::optional<T> take(Node& node, const std::string& name) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end() || !std::holds_alternative<T>(found->second))
    return std::nullopt;
  return std::get<T>(node.attributes.extract(found).mapped());
}

bool has_text(const Node& node, const std::string& name, const std::string& text) {
  const auto found = node.attributes.find(name);
  const auto* given =
      found == node.attributes.end() ? nullptr : std::get_if<std::string>(&found->second);
  return given != nullptr && *given == text;
}

/// `b`, made to broadcast against `a` with its first axis at `axis`.
Value aligned(ops::Emitter& graph, const Value& a, const Value& b, int64_t axis) {
  const Shape& shape = b.type.shape;
  if (element_count(shape) == 1) return b;
  const size_t rank = a.type.shape.size();
  const size_t end = ops::normalize_axis(axis, rank) + shape.size();
  if (end > rank) {
    throw InputError("{} does not fit into {} from axis {}", ops::describe(shape),
                     ops::describe(a.type.shape), axis);
  }
  return graph.reshape(b, ops::joined(shape, Shape(rank - end, 1)));
}

void upgrade_broadcast(Node& node, const Value& a, Value& b, ops::Emitter& graph) {
  if (node.op == "PRelu" && b.type.shape.size() == 1 && a.type.shape.size() > 1)
    b = aligned(graph, a, b, 1);
  if (std::ranges::count(broadcasting, node.op) == 0) return;
  const bool broadcasts = take<int64_t>(node, "broadcast").value_or(0) != 0;
  const std::optional<int64_t> axis = take<int64_t>(node, "axis");
  if (broadcasts && axis) b = aligned(graph, a, b, *axis);
}

void upgrade_upsample(Node& node) {
  const std::optional<double> height = take<double>(node, "height_scale");
  const std::optional<double> width = take<double>(node, "width_scale");
  if (height && width) node.attributes["scales"] = std::vector<double>{1, 1, *height, *width};
  if (has_text(node, "mode", "bilinear")) node.attributes["mode"] = std::string("linear");
}

}  // namespace

void upgrade_old_node(int64_t opset, Node& node, std::vector<std::optional<Value>>& inputs,
                      ops::Emitter& graph) {
  if (opset >= 7) return;
  node.attributes.erase("consumed_inputs");  // A hint for reusing memory.
  if (inputs.size() == 2) {
    std::optional<Value>& a = inputs.front();
    std::optional<Value>& b = inputs.back();
    if (a && b) upgrade_broadcast(node, *a, *b, graph);
  }
  if (node.op == "Gemm") take<int64_t>(node, "broadcast");
  if (node.op == "Upsample") upgrade_upsample(node);
  if (node.op == "Concat" && opset < 4) node.attributes.try_emplace("axis", int64_t{1});
  if (node.op == "Pad" && opset < 2) {
    if (const auto pads = take<std::vector<int64_t>>(node, "paddings"))
      node.attributes["pads"] = *pads;
  }
  if ((node.op == "BatchNormalization" || node.op == "Dropout") &&
      take<int64_t>(node, "is_test") == 0)
    throw InputError("it is in training mode, which is not supported");
}

}  // namespace hone::onnx
