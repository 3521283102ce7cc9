#include <utility>

#include "compiler/frontend/language/translate.h"
#include "compiler/graph/builtins.h"
#include "compiler/graph/hex.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"

namespace hone::language {
namespace {

using Kind = Syntax::Kind;

/// A call of a built-in name. Its results have the types that the statement declares.
class BuiltinCall {
 public:
  BuiltinCall(const Translator& in, const Syntax& call, const Item* declared)
      : in_(in), call_(call), declared_(declared), attributes_(in.attributes(call)) {}

  Item translate() {
    const std::string& name = call_.token.text;
    Item result = dispatch(name);
    if (!attributes_.empty())
      throw InputError("'{}' has no attribute '{}'", name, attributes_.begin()->first);
    return result;
  }

 private:
  Item dispatch(const std::string& name) {
    if (name == builtin::constant) return constant();
    if (name == builtin::bind) return bind();
    if (name == builtin::reshaped) return add(Reshape{}, 0);
    if (name == builtin::host_suppress)
      return add(NonMaxSuppression{take_integer("centered") != 0}, 0);
    if (name == builtin::host_sort) {
      return add(Sort{static_cast<size_t>(take_integer("axis")), take_integer("descending") != 0},
                 0);
    }
    if (name == builtin::require) {
      if (call_.parts.size() != 2) throw InputError("expected require(condition, \"message\")");
      const Expr condition = in_.scope.size_expression(in_.tokens, call_.parts[0]);
      return Item::of(in_.builder.add(Require{condition, string_at(1)}, {}, {}));
    }
    const bool is_debug = name == builtin::debug;
    if (is_debug || declared_ == nullptr || declared_->values().empty()) {
      return Item::of(
          in_.builder.add(HostCall{string_at(0), !is_debug}, in_.arguments(call_, 1), {}));
    }
    return add(HostCall{string_at(0), name == builtin::host_fill}, 1);
  }

  const Item& declared() const {
    if (declared_ != nullptr) return *declared_;
    throw InputError("declare the type of the result, as in y: f32[2, 3] = {}(...)",
                     call_.token.text);
  }

  Item add(Operation operation, size_t first_arg) const {
    const std::vector<Value> args = in_.arguments(call_, first_arg);
    return declared().with_values(in_.builder.add(std::move(operation), args, declared().values()));
  }

  std::string string_at(size_t index) const {
    if (index < call_.parts.size() && call_.parts[index].kind == Kind::string)
      return call_.parts[index].token.text;
    throw InputError("argument {} of '{}' must be a string", index + 1, call_.token.text);
  }

  /// The attribute, or 0 if it is not given.
  int64_t take_integer(const std::string& name) {
    const auto entry = attributes_.extract(name);
    if (entry.empty()) return 0;
    const auto* value = std::get_if<Expr>(&entry.mapped());
    const std::optional<int64_t> number = value == nullptr ? std::nullopt : value->as_integer();
    if (!number) throw InputError("'{}' must be an integer, true or false", name);
    return *number;
  }

  Item bind() const {
    const bool names_function = !call_.parts.empty() && call_.parts[0].kind == Kind::name &&
                                in_.scope.functions.contains(call_.parts[0].token.text);
    if (!names_function) throw InputError("the first argument of bind must name a fn");
    const Callee& callee = in_.scope.functions.at(call_.parts[0].token.text);
    const std::vector<Value> own(callee.parameters.begin() + std::ssize(callee.captured),
                                 callee.parameters.end());
    return in_.close(callee, in_.arguments(call_, 1, own));
  }

  /// Lists may nest, which only groups the elements for the reader.
  void collect_elements(const Syntax& syntax, DType dtype, std::vector<Expr>& elements) const {
    if (syntax.kind == Kind::list) {
      for (const Syntax& part : syntax.parts) collect_elements(part, dtype, elements);
      return;
    }
    elements.push_back(in_.scope.size_expression(in_.tokens, syntax, dtype));
    if (elements.back()->op != Op::constant || elements.back()->dtype != dtype) {
      in_.tokens.fail(syntax.token, fmt::format("expected a number of type {}", to_string(dtype)));
    }
  }

  Item constant() const {
    const std::optional<Value> result = declared().value;
    const auto shape = result ? static_shape(result->type.shape) : std::nullopt;
    if (!result || !shape || call_.parts.size() != 1) {
      throw InputError(
          "a constant has a fixed shape and one list, as in c: f32[2] = constant([1, 2])");
    }
    const TensorType& type = result->type;
    if (call_.parts[0].kind == Kind::string)
      return {in_.builder.constant(tensor_from_hex(type, string_at(0)))};
    std::vector<Expr> elements;
    collect_elements(call_.parts[0], type.dtype, elements);
    if (element_count(type.shape) != std::ssize(elements)) {
      throw InputError("{} has {} elements, not {}", to_text(type),
                       to_text(element_count(type.shape)), elements.size());
    }
    const Tensor tensor(type.dtype, *shape);
    for (int64_t i = 0; i < tensor.element_count(); ++i) set_element(tensor, i, elements[i]);
    return {in_.builder.constant(tensor)};
  }

  const Translator& in_;
  const Syntax& call_;
  const Item* declared_;
  ops::Attributes attributes_;  ///< Those not yet taken.
};

}  // namespace

Item translate_builtin(const Translator& translator, const Syntax& call, const Item* declared) {
  return BuiltinCall(translator, call, declared).translate();
}

}  // namespace hone::language
