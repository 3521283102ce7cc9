#include "compiler/frontend/onnx/operators/node_import.h"

#include <cctype>

#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::onnx {

NodeImport::NodeImport(ops::Emitter& graph, const Node& node, int64_t opset,
                       std::vector<std::optional<Value>> inputs, ImportGraph import_graph)
    : graph_(graph),
      node_(node),
      opset_(opset),
      inputs_(std::move(inputs)),
      import_graph_(std::move(import_graph)) {}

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
  if (!has_input(n)) throw InputError("input {} is missing", n);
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

Expr NodeImport::scalar(size_t n) { return graph_.element(input(n)); }

std::vector<Expr> NodeImport::list(size_t n) {
  std::vector<Expr> items = graph_.elements(input(n));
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

std::vector<Value> NodeImport::subgraph(const std::string& name) {
  return import_graph_(*attribute<std::shared_ptr<const Graph>>(name, "a graph"));
}

std::vector<Value> NodeImport::run(Kernel kernel) {
  std::vector<Value> args;
  for (size_t n = 0; args.size() < kernel.inputs.size(); ++n) {
    if (has_input(n) || n >= inputs_.size()) args.push_back(input(n));
  }
  return graph_.call_all(std::move(kernel), std::move(args));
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
