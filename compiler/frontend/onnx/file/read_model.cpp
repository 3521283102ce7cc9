#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <functional>
#include <limits>
#include <set>
#include <utility>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/frontend/onnx/file/order.h"
#include "compiler/frontend/onnx/file/read_tensor.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"

namespace hone::onnx {
namespace {

namespace fs = std::filesystem;
namespace proto = ::onnx;

static_assert(std::endian::native == std::endian::little, "ONNX stores tensors little-endian");

struct ElementType {
  const char* name;
  std::optional<DType> dtype;
};

/// Indexed by `TensorProto.DataType`.
constexpr auto element_types = std::to_array<ElementType>({{"undefined"},
                                                           {"float", DType::f32},
                                                           {"uint8", DType::u8},
                                                           {"int8", DType::i8},
                                                           {"uint16", DType::u16},
                                                           {"int16", DType::i16},
                                                           {"int32", DType::i32},
                                                           {"int64", DType::i64},
                                                           {"string"},
                                                           {"bool", DType::boolean},
                                                           {"float16", DType::f16},
                                                           {"double", DType::f64},
                                                           {"uint32", DType::u32},
                                                           {"uint64", DType::u64},
                                                           {"complex64"},
                                                           {"complex128"},
                                                           {"bfloat16", DType::bf16},
                                                           {"float8e4m3fn"},
                                                           {"float8e4m3fnuz"},
                                                           {"float8e5m2"},
                                                           {"float8e5m2fnuz"},
                                                           {"uint4"},
                                                           {"int4"},
                                                           {"float4e2m1"},
                                                           {"float8e8m0"}});

constexpr int uint4_code = 21;
constexpr int int4_code = 22;

std::variant<Unsupported, DType> find_dtype(int64_t code) {
  if (code < 0 || code >= std::ssize(element_types)) {
    return Unsupported{fmt::format("the element type numbered {}", code)};
  }
  const ElementType& type = element_types[code];
  if (type.dtype) return *type.dtype;
  return Unsupported{fmt::format("the element type {}", type.name)};
}

// Fields that the message classes of older releases lack, by their numbers in onnx.proto.
constexpr int node_overload_field = 8;
constexpr int function_defaults_field = 11;
constexpr int function_overload_field = 13;

/// The encoded values of a field of strings or messages. It reads the message's encoding, which is
/// the same whether or not its class knows the field.
std::vector<std::string> newer_fields(const google::protobuf::MessageLite& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  HONE_CHECK(fields.ParseFromString(message.SerializeAsString()));
  std::vector<std::string> found;
  for (int n = 0; n < fields.field_count(); ++n) {
    const google::protobuf::UnknownField& field = fields.field(n);
    if (field.number() == number && field.type() == field.TYPE_LENGTH_DELIMITED)
      found.emplace_back(field.length_delimited());
  }
  return found;
}

bool is_default_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(const std::string& domain, const std::string& name,
                      const std::vector<std::string>& overload) {
  const std::string op = operator_name(domain, name);
  return overload.empty() || overload.back().empty() ? op : op + ":" + overload.back();
}

template <typename Message>
std::optional<int64_t> default_opset(const Message& message) {
  for (const proto::OperatorSetIdProto& opset : message.opset_import()) {
    if (is_default_domain(opset.domain())) return opset.version();
  }
  return std::nullopt;
}

template <typename Message>
void parse_file(const fs::path& path, const char* kind, Message& message) {
  const Bytes bytes = map_file(path);
  if (bytes.size == 0) throw InputError("{} is empty, and so no {}", path.string(), kind);
  if (bytes.view().starts_with("version https://git-lfs")) {
    throw InputError("{} is a Git LFS pointer; fetch the file with `git lfs pull`", path.string());
  }
  if (bytes.size > std::numeric_limits<int>::max()) {
    throw InputError("{} exceeds protobuf's 2 GiB; save it with external data", path.string());
  }
  if (!message.ParseFromArray(bytes.data.get(), static_cast<int>(bytes.size))) {
    throw InputError("{} is truncated, damaged or no {}", path.string(), kind);
  }
}

/// Converts messages, taking over each tensor's bytes so that weights are never held twice.
class Reader {
 public:
  explicit Reader(const fs::path& file) : file_(fs::absolute(file)) {}

  std::variant<Unsupported, Tensor> read_tensor(proto::TensorProto& message) {
    const auto dtype = find_dtype(message.data_type());
    if (const auto* problem = std::get_if<Unsupported>(&dtype)) return *problem;
    return naming(
        message, [&] { return read_elements(message, std::get<DType>(dtype), shape_of(message)); });
  }

  Initializer read_initializer(proto::TensorProto& message) {
    if (message.data_type() != uint4_code && message.data_type() != int4_code) {
      return std::visit([&](const auto& value) { return Initializer{message.name(), value}; },
                        read_tensor(message));
    }
    const Tensor bytes = naming(message, [&] {
      const int64_t count = count_elements(DType::u8, shape_of(message));
      return read_elements(message, DType::u8, {(count + 1) / 2});
    });
    return {message.name(),
            PackedTensor{bytes, shape_of(message), message.data_type() == int4_code}};
  }

  Graph read_graph(proto::GraphProto& message) {
    Graph graph;
    std::set<std::string> initialized;
    for (proto::TensorProto& tensor : *message.mutable_initializer()) {
      initialized.insert(tensor.name());
      graph.initializers.push_back(read_initializer(tensor));
    }
    for (const proto::SparseTensorProto& tensor : message.sparse_initializer()) {
      initialized.insert(tensor.values().name());
      graph.initializers.push_back({tensor.values().name(), Unsupported{"a sparse tensor"}});
    }
    for (const proto::ValueInfoProto& input : message.input()) {
      graph.inputs.push_back(read_input(input));
      graph.inputs.back().has_initializer = initialized.contains(input.name());
    }
    std::ranges::stable_sort(graph.inputs, {}, &GraphInput::has_initializer);
    graph.nodes = read_nodes(message);
    for (const proto::ValueInfoProto& output : message.output()) {
      graph.outputs.push_back(output.name());
    }
    for (const auto* values : {&message.value_info(), &message.output()}) {
      for (const proto::ValueInfoProto& value : *values) {
        const GraphInput read = read_input(value);
        if (const auto* type = std::get_if<InputType>(&read.type))
          graph.declared[read.name] = *type;
      }
    }
    return graph;
  }

  LocalFunction read_function(proto::FunctionProto& message) {
    LocalFunction function{.inputs = {message.input().begin(), message.input().end()},
                           .opset = default_opset(message)};
    function.body.outputs.assign(message.output().begin(), message.output().end());
    function.body.nodes = read_nodes(message);
    for (const std::string& bytes : newer_fields(message, function_defaults_field)) {
      proto::AttributeProto attribute;
      if (!attribute.ParseFromString(bytes)) throw InputError("'{}' is damaged", message.name());
      function.defaults.emplace(attribute.name(), read_attribute(attribute));
    }
    return function;
  }

 private:
  static std::vector<int64_t> shape_of(const proto::TensorProto& message) {
    return {message.dims().begin(), message.dims().end()};
  }

  /// Adds the tensor's name to what `read` throws.
  static Tensor naming(const proto::TensorProto& message, const std::function<Tensor()>& read) {
    try {
      return read();
    } catch (const InputError& error) {
      throw InputError("tensor '{}': {}", message.name(), error.what());
    }
  }

  Tensor read_elements(proto::TensorProto& message, DType dtype,
                       const std::vector<int64_t>& shape) {
    const int64_t count = count_elements(dtype, shape);
    if (message.data_location() == proto::TensorProto::EXTERNAL) {
      return from_bytes(dtype, shape, count, external_bytes(message, count * byte_size(dtype)));
    }
    if (message.has_raw_data()) {
      const std::shared_ptr<std::string> bytes(message.release_raw_data());
      if (dtype == DType::boolean || std::ssize(*bytes) != count * byte_size(dtype))
        return from_bytes(dtype, shape, count, *bytes);
      return {dtype, shape, {bytes, reinterpret_cast<std::byte*>(bytes->data())}};
    }
    // Narrow types, 16-bit floats included, are the low bytes of wider integers.
    const auto from_list = [&](const auto& list) {
      if (list.size() != count) throw InputError("it holds {} of {} elements", list.size(), count);
      std::string bytes;
      for (const auto& item : list)
        bytes.append(reinterpret_cast<const char*>(&item), byte_size(dtype));
      return from_bytes(dtype, shape, count, bytes);
    };
    if (dtype == DType::f32) return from_list(message.float_data());
    if (dtype == DType::f64) return from_list(message.double_data());
    if (dtype == DType::i64) return from_list(message.int64_data());
    if (dtype == DType::u32 || dtype == DType::u64) return from_list(message.uint64_data());
    return from_list(message.int32_data());
  }

  static Tensor from_bytes(DType dtype, const std::vector<int64_t>& shape, int64_t count,
                           std::string_view bytes) {
    if (std::ssize(bytes) != count * byte_size(dtype)) {
      throw InputError("it holds {} bytes, but its shape needs {}", bytes.size(),
                       count * byte_size(dtype));
    }
    Tensor tensor(dtype, shape);
    std::ranges::copy(bytes, tensor.elements<char>().begin());
    if (dtype == DType::boolean) {
      for (uint8_t& byte : tensor.elements<uint8_t>()) byte = byte != 0 ? 1 : 0;
    }
    return tensor;
  }

  std::string_view external_bytes(const proto::TensorProto& message, size_t needed) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : message.external_data()) entries[entry.key()] = entry.value();
    const auto number = [&](const char* key, size_t fallback) {
      const std::string& text = entries[key];
      const auto read = std::from_chars(text.data(), text.data() + text.size(), fallback);
      if (!text.empty() && (read.ec != std::errc() || read.ptr != text.data() + text.size())) {
        throw InputError("its external {} '{}' is no number", key, text);
      }
      return fallback;
    };
    const std::string& location = entries["location"];
    // One file at a time stays mapped, since its pages count against this process.
    if (location != mapped_location_ || mapped_.size == 0) mapped_ = map_file(confine(location));
    mapped_location_ = location;
    const size_t offset = number("offset", 0);
    const size_t length = number("length", needed);
    if (offset > mapped_.size || length > mapped_.size - offset) {
      throw InputError("the external data file '{}' is truncated", location);
    }
    return mapped_.view().substr(offset, length);
  }

  /// A model must not be able to read any other of the user's files into its weights. So it names
  /// only what is in its folder, and a link there may lead out only to where the model's own file
  /// really is, as in Hugging Face's cache.
  fs::path confine(const std::string& location) const {
    const auto leads_out = [](const fs::path& path) {
      return path.empty() || path.is_absolute() || *path.begin() == "..";
    };
    const auto resolve = [&](const fs::path& path) {
      std::error_code error;
      fs::path resolved = fs::weakly_canonical(path, error);
      if (error) throw InputError("its external data '{}': {}", location, error.message());
      return resolved;
    };
    const fs::path name = fs::path(location).lexically_normal();
    if (leads_out(name) || location.find('\0') != std::string::npos)
      throw InputError("its external data '{}' lies outside the model's folder", location);
    const fs::path folder = resolve(file_.parent_path());
    fs::path data = resolve(folder / name);
    if (leads_out(data.lexically_relative(folder)) &&
        data.parent_path() != resolve(file_).parent_path()) {
      throw InputError(
          "its external data '{}' is a link to {}, outside the model's folder; copy it beside the "
          "model",
          location, data.string());
    }
    return data;
  }

  static GraphInput read_input(const proto::ValueInfoProto& message) {
    if (!message.type().has_tensor_type()) {
      return {message.name(), Unsupported{"a sequence, a map, an optional or a sparse tensor"}};
    }
    const proto::TypeProto::Tensor& tensor = message.type().tensor_type();
    std::vector<Dimension> shape;
    for (const auto& dimension : tensor.shape().dim()) {
      const bool is_number = dimension.has_dim_value() && dimension.dim_value() >= 0;
      shape.push_back(is_number ? Dimension(dimension.dim_value()) : dimension.dim_param());
    }
    GraphInput input{message.name(), input_type(tensor.elem_type(), std::move(shape))};
    if (!tensor.has_shape() && std::holds_alternative<InputType>(input.type))
      input.type = Unsupported{"a tensor of unknown rank"};
    return input;
  }

  template <typename Message>
  std::vector<Node> read_nodes(Message& message) {
    std::vector<Node> nodes;
    for (proto::NodeProto& node : *message.mutable_node()) nodes.push_back(read_node(node));
    return in_running_order(std::move(nodes));
  }

  Node read_node(proto::NodeProto& message) {
    Node node{.name = message.name(),
              .inputs = {message.input().begin(), message.input().end()},
              .outputs = {message.output().begin(), message.output().end()}};
    for (proto::AttributeProto& attribute : *message.mutable_attribute()) {
      node.attributes.emplace(attribute.name(), read_attribute(attribute));
    }
    message.clear_attribute();  // They may be large, and need not be encoded again.
    node.op =
        qualified(message.domain(), message.op_type(), newer_fields(message, node_overload_field));
    return node;
  }

  Attribute read_attribute(proto::AttributeProto& message) {
    if (!message.ref_attr_name().empty()) return AttributeReference{message.ref_attr_name()};
    switch (message.type()) {
      case proto::AttributeProto::INT:
        return message.i();
      case proto::AttributeProto::FLOAT:
        return double{message.f()};
      case proto::AttributeProto::STRING:
        return message.s();
      case proto::AttributeProto::INTS:
        return std::vector<int64_t>(message.ints().begin(), message.ints().end());
      case proto::AttributeProto::FLOATS:
        return std::vector<double>(message.floats().begin(), message.floats().end());
      case proto::AttributeProto::STRINGS:
        return std::vector<std::string>(message.strings().begin(), message.strings().end());
      case proto::AttributeProto::TENSOR:
        return std::visit([](const auto& value) { return Attribute(value); },
                          read_tensor(*message.mutable_t()));
      case proto::AttributeProto::GRAPH:
        return std::make_shared<const Graph>(read_graph(*message.mutable_g()));
      default:
        return Unsupported{"the type " + proto::AttributeProto::AttributeType_Name(message.type())};
    }
  }

  fs::path file_;
  std::string mapped_location_;
  Bytes mapped_;
};

}  // namespace

Initializer view_initializer(std::string name, int64_t code, const std::vector<int64_t>& shape,
                             const void* data) {
  const std::shared_ptr<std::byte> bytes(std::shared_ptr<void>(),
                                         static_cast<std::byte*>(const_cast<void*>(data)));
  if (code == uint4_code || code == int4_code) {
    const Tensor packed(DType::u8, {(count_elements(DType::u8, shape) + 1) / 2}, bytes);
    return {std::move(name), PackedTensor{packed, shape, code == int4_code}};
  }
  const auto dtype = find_dtype(code);
  if (const auto* problem = std::get_if<Unsupported>(&dtype)) return {std::move(name), *problem};
  return {std::move(name), Tensor(std::get<DType>(dtype), shape, bytes)};
}

std::variant<Unsupported, InputType> input_type(int64_t code, std::vector<Dimension> shape) {
  const auto dtype = find_dtype(code);
  if (const auto* problem = std::get_if<Unsupported>(&dtype)) return *problem;
  return InputType{std::get<DType>(dtype), std::move(shape)};
}

std::string operator_name(const std::string& domain, const std::string& name) {
  return is_default_domain(domain) ? name : domain + "." + name;
}

DType dtype_from_code(int64_t code) {
  const auto found = find_dtype(code);
  if (const auto* problem = std::get_if<Unsupported>(&found)) {
    throw InputError("{} is not supported", problem->what);
  }
  return std::get<DType>(found);
}

Model read_model(const fs::path& path) {
  proto::ModelProto message;
  parse_file(path, "ONNX model", message);
  // A file cut between two fields still parses, and these two come last.
  if (!message.has_graph() || message.opset_import().empty()) {
    throw InputError("{} is truncated or no ONNX model: it has no {}", path.string(),
                     message.has_graph() ? "opset" : "graph");
  }
  try {
    Reader reader(path);
    Model model{reader.read_graph(*message.mutable_graph()), default_opset(message).value_or(1)};
    model.ir_version = message.ir_version();
    for (proto::FunctionProto& function : *message.mutable_functions()) {
      const std::string name = qualified(function.domain(), function.name(),
                                         newer_fields(function, function_overload_field));
      model.functions.emplace(name, reader.read_function(function));
    }
    return model;
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace hone::onnx

namespace hone {

Tensor read_onnx_tensor(const std::filesystem::path& path) {
  ::onnx::TensorProto message;
  onnx::parse_file(path, "ONNX tensor", message);
  try {
    if (message.data_type() == 0) throw InputError("it is no ONNX tensor");
    onnx::dtype_from_code(message.data_type());
    // Protobuf's bytes start anywhere in a cache line, which would slow the calls that read them.
    const Tensor read = std::get<Tensor>(onnx::Reader(path).read_tensor(message));
    Tensor aligned(read.dtype(), read.shape());
    std::ranges::copy(read.bytes(), aligned.bytes().begin());
    return aligned;
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace hone
