#include "compiler/frontend/onnx/operators/node_import.h"

#include <bit>
#include <cctype>

#include "compiler/kernel/text.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {

NodeImport::NodeImport(const Node& node, int64_t opset, std::vector<std::optional<Value>> inputs,
                       Surroundings surroundings)
    : node_(node), opset_(opset), inputs_(std::move(inputs)), around_(std::move(surroundings)) {}

std::string NodeImport::kernel_name() const {
  const std::string op = node_.op.substr(node_.op.rfind('.') + 1);
  std::string name;
  for (size_t n = 0; n < op.size(); ++n) {
    if (n > 0 && std::isupper(op[n]) != 0 && std::islower(op[n + 1]) != 0) name += '_';
    name += static_cast<char>(std::tolower(op[n]));
  }
  return name;
}

const Value& NodeImport::input(size_t n) {
  if (is_sequence(any_input(n)))
    throw InputError("input {} ('{}') is a sequence, but must be a tensor", n, node_.inputs[n]);
  return any_input(n);
}

const Sequence& NodeImport::sequence(const Value& value) const {
  if (!is_sequence(value)) throw InputError("it needs a sequence, but is given a tensor");
  return around_.sequences.at(value.name);
}

Value NodeImport::define(Sequence sequence) {
  Value name = graph().parameter({DType::boolean, {0}});
  around_.sequences.emplace(name.name, std::move(sequence));
  return name;
}

Value NodeImport::random_key() {
  return around_.random_key(has("seed") ? std::optional(std::bit_cast<int64_t>(real("seed")))
                                        : std::nullopt);
}

const Value& NodeImport::any_input(size_t n) {
  if (!has_input(n)) throw InputError("input {} is missing", n);
  if (is_packed(n)) {
    throw InputError("input {} ('{}') holds 4-bit integers, which are not supported there", n,
                     node_.inputs[n]);
  }
  inputs_read_.insert(n);
  return *inputs_[n];  // NOLINT(bugprone-unchecked-optional-access)
}

std::optional<Value> NodeImport::optional_input(size_t n) {
  return has_input(n) ? std::optional(input(n)) : std::nullopt;
}

std::optional<TensorType> NodeImport::optional_type(size_t n) {
  return has_input(n) ? std::optional(type(n)) : std::nullopt;
}

std::vector<Value> NodeImport::inputs() {
  std::vector<Value> given{input(0)};
  for (size_t n = 1; n < inputs_.size(); ++n) {
    if (has_input(n)) given.push_back(input(n));
  }
  return given;
}

Value NodeImport::shaped_input(size_t n, std::string_view what, const Shape& shape) {
  const Shape wanted = ops::expect_shape(what, type(n), shape).shape;
  for (size_t d = 0; d < wanted.size(); ++d) {
    graph().require(equal(type(n).shape[d], wanted[d]),
                    fmt::format("{} must have the shape {}", what, ops::describe(wanted)));
  }
  return graph().reshape(input(n), wanted);
}

bool NodeImport::is_packed(size_t n) const {
  return has_input(n) && encodings().packed.contains(inputs_[n]->name);
}

ops::Codes NodeImport::codes(size_t n) {
  if (is_packed(n)) {
    inputs_read_.insert(n);
    return encodings().packed.at(inputs_[n]->name);
  }
  const DType dtype = type(n).dtype;
  const std::optional<std::vector<int64_t>> extents = static_shape(shape(n));
  if ((dtype != DType::u8 && dtype != DType::i8) || !extents) {
    throw InputError("input {} must be 4-bit or 8-bit integers of a fixed shape, but is {}", n,
                     to_text(type(n)));
  }
  return {input(n), *extents, 8, dtype == DType::i8};
}

Expr NodeImport::scalar(size_t n) { return graph().element(input(n)); }

std::vector<Expr> NodeImport::list(size_t n) {
  std::vector<Expr> items = graph().elements(input(n));
  for (Expr& item : items) item = ops::fold_literals(cast(DType::i64, item));
  return items;
}

std::optional<std::vector<Expr>> NodeImport::list(const std::string& name, size_t n,
                                                  int64_t since) {
  if (opset_ >= since) return has_input(n) ? std::optional(list(n)) : std::nullopt;
  if (!has(name)) return std::nullopt;
  const std::vector<int64_t> items = integers(name);
  return std::vector<Expr>(items.begin(), items.end());
}

template <typename T>
T NodeImport::attribute(const std::string& name, const char* kind, std::optional<T> fallback) {
  if (!has(name)) {
    if (!fallback) throw InputError("the attribute '{}' is missing", name);
    return *fallback;
  }
  attributes_read_.insert(name);
  const Attribute& given = node_.attributes.at(name);
  if (const T* value = std::get_if<T>(&given)) return *value;
  if (const auto* problem = std::get_if<Unsupported>(&given)) {
    throw InputError("the attribute '{}' has {}, which is not supported", name, problem->what);
  }
  throw InputError("the attribute '{}' must be {}", name, kind);
}

int64_t NodeImport::integer(const std::string& name, std::optional<int64_t> fallback) {
  return attribute(name, "an integer", fallback);
}

bool NodeImport::flag(const std::string& name, bool fallback) {
  return integer(name, fallback ? 1 : 0) != 0;
}

double NodeImport::real(const std::string& name, std::optional<double> fallback) {
  return attribute(name, "a float", fallback);
}

std::string NodeImport::text(const std::string& name, std::optional<std::string> fallback) {
  return attribute(name, "a string", std::move(fallback));
}

std::vector<int64_t> NodeImport::integers(const std::string& name) {
  return attribute(name, "a list of integers", std::optional(std::vector<int64_t>()));
}

std::vector<double> NodeImport::reals(const std::string& name) {
  return attribute<std::vector<double>>(name, "a list of floats");
}

std::vector<std::string> NodeImport::texts(const std::string& name) {
  return attribute(name, "a list of strings", std::optional(std::vector<std::string>()));
}

Tensor NodeImport::tensor(const std::string& name) { return attribute<Tensor>(name, "a tensor"); }

DType NodeImport::dtype(const std::string& name, std::optional<DType> fallback) {
  return fallback && integer(name, 0) == 0 ? *fallback : dtype_from_code(integer(name));
}

size_t NodeImport::axis(std::optional<int64_t> fallback) {
  return ops::normalize_axis(integer("axis", fallback), rank());
}

void NodeImport::require_default(const std::string& name, int64_t value) {
  if (integer(name, value) != value) refuse_value(name, std::to_string(integer(name)));
}

std::vector<Value> NodeImport::subgraph(const std::string& name, const std::vector<Value>& inputs,
                                        const std::optional<Value>& turn) {
  return around_.import_graph(*attribute<std::shared_ptr<const Graph>>(name, "a graph"), inputs,
                              turn);
}

std::vector<Value> NodeImport::run(Kernel kernel) {
  std::vector<Value> args;
  for (size_t n = 0; args.size() < kernel.inputs.size(); ++n) {
    if (has_input(n) || n >= inputs_.size()) args.push_back(input(n));
  }
  return graph().call_all(std::move(kernel), std::move(args));
}

void NodeImport::fix_extent(const Expr& extent, const Expr& value) {
  const std::optional<int64_t> number = value.as_integer();
  if (extent->op == Op::variable && number) around_.fix_size(extent->name, *number);
}

Expr NodeImport::once(const std::string& question, const std::function<Expr()>& answer) {
  if (!around_.answers.contains(question)) around_.answers.emplace(question, answer());
  return around_.answers.at(question);
}

void NodeImport::refuse_unread() const {
  for (const auto& [name, value] : node_.attributes) {
    if (!attributes_read_.contains(name)) {
      throw InputError("the attribute '{}' is not supported in opset {}", name, opset_);
    }
  }
  for (size_t n = 0; n < inputs_.size(); ++n) {
    if (has_input(n) && !inputs_read_.contains(n)) {
      throw InputError("input {} ('{}') is not supported in opset {}", n, node_.inputs[n], opset_);
    }
  }
}

void NodeImport::refuse_value(const std::string& name, const std::string& value) {
  throw InputError("the attribute {}={} is not supported", name, value);
}

}  // namespace hone::onnx
