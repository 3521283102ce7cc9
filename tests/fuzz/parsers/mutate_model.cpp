// Changing a model's bytes mostly breaks its encoding. These changes keep it a model, and so reach
// the rules of each operator.
#include <onnx/onnx_pb.h>

#include <array>
#include <iterator>
#include <limits>

#include "compiler/frontend/onnx/operators/table.h"
#include "tests/fuzz/parsers/parsers.h"

namespace hone::fuzz {
namespace {

namespace pb = ::onnx;

class ModelMutator {
 public:
  explicit ModelMutator(std::mt19937_64& random) : random_(random) {}

  void change(pb::ModelProto& model) {
    pb::GraphProto& graph = *model.mutable_graph();
    const int choice = below(16);
    if (choice == 0)
      one_of(*model.mutable_opset_import()).set_version(below(26));
    else if (choice == 1)
      make_constant(graph);
    else if (choice < 4)
      change(one_of(*graph.mutable_initializer()));
    else if (choice < 10)
      change(*one_of(*graph.mutable_input()).mutable_type()->mutable_tensor_type());
    else
      change(one_of(*graph.mutable_node()));
    // What the model says of its outputs would refuse most changes before they are used.
    for (pb::ValueInfoProto& output : *graph.mutable_output()) output.clear_type();
  }

 private:
  int below(int count) { return static_cast<int>(random_() % count); }

  int64_t number() {
    using Limits = std::numeric_limits<int64_t>;
    constexpr std::array<int64_t, 6> extremes{Limits::min(), Limits::max(), 1LL << 31,
                                              1LL << 40,     1LL << 62,     -(1LL << 32)};
    return below(5) == 0 ? extremes[below(extremes.size())] : below(9) - 3;
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array extremes{Limits::infinity(), Limits::quiet_NaN(), 1e-30F, 0.5F};
    return below(3) == 0 ? extremes[below(extremes.size())] : static_cast<float>(number());
  }

  template <typename Item>
  Item& one_of(google::protobuf::RepeatedPtrField<Item>& items) {
    return items.empty() ? *items.Add() : items[below(items.size())];
  }

  /// Drops the last item, or adds one, or sets one.
  template <typename Items, typename Item>
  void edit(Items& items, Item item) {
    if (items.empty() || below(4) == 0)
      *items.Add() = std::move(item);
    else if (below(3) == 0)
      items.RemoveLast();
    else
      items[below(items.size())] = std::move(item);
  }

  void change(pb::TypeProto::Tensor& type) {
    if (below(5) == 0) return type.set_elem_type(below(17));
    pb::TensorShapeProto::Dimension extent;
    if (below(4) == 0)
      extent.set_dim_param(below(2) == 0 ? "n" : "m");
    else
      extent.set_dim_value(number());
    edit(*type.mutable_shape()->mutable_dim(), extent);
  }

  void change(pb::TensorProto& tensor) {
    if (tensor.data_type() == pb::TensorProto::FLOAT)
      edit(*tensor.mutable_float_data(), real());
    else
      edit(*tensor.mutable_int64_data(), number());
    tensor.clear_raw_data();
    tensor.clear_dims();
    tensor.add_dims(tensor.float_data_size() + tensor.int64_data_size());
    if (tensor.dims(0) == 1 && below(2) == 0) tensor.clear_dims();
  }

  /// Operators treat a list that is known while compiling differently.
  void make_constant(pb::GraphProto& graph) {
    const pb::ValueInfoProto input = one_of(*graph.mutable_input());
    pb::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(input.name());
    const bool is_real = input.type().tensor_type().elem_type() == pb::TensorProto::FLOAT;
    tensor.set_data_type(is_real ? pb::TensorProto::FLOAT : pb::TensorProto::INT64);
    for (int count = 1 + below(10); count > 0; --count) change(tensor);
  }

  void change(pb::NodeProto& node) {
    const int choice = below(8);
    if (choice == 0) {
      const onnx::OperatorTable& table = onnx::operators();
      const std::string& name =
          std::next(table.begin(), below(static_cast<int>(table.size())))->first;
      const size_t dot = name.rfind('.');
      node.set_domain(dot == std::string::npos ? "" : name.substr(0, dot));
      node.set_op_type(name.substr(dot + 1));
    } else if (choice < 3) {
      auto& names = choice == 1 ? *node.mutable_input() : *node.mutable_output();
      edit(names, below(3) == 0 ? std::string() : one_of(names));
    } else {
      change(one_of(*node.mutable_attribute()));
    }
  }

  void change(pb::AttributeProto& attribute) {
    if (attribute.type() == pb::AttributeProto::INT) attribute.set_i(number());
    if (attribute.type() == pb::AttributeProto::FLOAT) attribute.set_f(real());
    if (attribute.type() == pb::AttributeProto::INTS) edit(*attribute.mutable_ints(), number());
    if (attribute.type() == pb::AttributeProto::FLOATS) edit(*attribute.mutable_floats(), real());
    if (attribute.has_t()) change(*attribute.mutable_t());
    if (attribute.has_g()) change(one_of(*attribute.mutable_g()->mutable_node()));
  }

  std::mt19937_64& random_;
};

}  // namespace

std::string mutate_model(std::string_view bytes, std::mt19937_64& random) {
  pb::ModelProto model;
  if (!model.ParseFromString(std::string(bytes))) return std::string(bytes);
  ModelMutator(random).change(model);
  return model.SerializeAsString();
}

}  // namespace hone::fuzz
