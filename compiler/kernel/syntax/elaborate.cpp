#include "compiler/kernel/syntax/elaborate.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/literal.h"
#include "compiler/kernel/nearest_code.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/syntax/parse_combiner.h"
#include "compiler/kernel/text.h"

namespace hone {
namespace {

using Kind = Syntax::Kind;
using Expected = std::optional<DType>;

bool is_select(const Syntax& syntax) {
  return syntax.kind == Kind::call && syntax.token.text == "select" && syntax.parts.size() == 3;
}

/// The operation of an operator, or of a call to one by name.
std::optional<Op> op_of(const Syntax& syntax) {
  if (syntax.kind == Kind::call) return parse_op(syntax.token.text);
  if (syntax.kind != Kind::operation) return std::nullopt;
  if (syntax.parts.size() == 1) return syntax.token.is("-") ? Op::neg : Op::bit_not;
  return find_infix(syntax.token.text)->op;
}

/// The default type of a value that only numbers decide; nothing for any other value.
Expected open_type(const Syntax& syntax) {
  if (syntax.kind == Kind::number) return default_literal_type(syntax.token.text);
  const std::optional<Op> op = op_of(syntax);
  if (op ? is_comparison(*op) : !is_select(syntax)) return std::nullopt;
  const bool needs_floats = op && (*op == Op::pow || *op >= Op::floor);
  DType type = needs_floats ? DType::f32 : DType::i64;
  for (size_t i = syntax.parts.size(); i-- > (op ? 0 : 1);) {
    const Expected part = open_type(syntax.parts[i]);
    if (!part) return std::nullopt;
    if (is_float(*part)) type = *part;
  }
  return type;
}

class Elaborator {
 public:
  Elaborator(const Tokens& tokens, const Resolver& resolve, Bindings locals,
             const Resolver& other_calls)
      : tokens_(tokens), resolve_(resolve), other_calls_(other_calls), locals_(std::move(locals)) {}

  Expr value_of(const Syntax& syntax, Expected expected = std::nullopt) {
    return tokens_.blaming(syntax.token, [&] { return dispatch(syntax, expected); });
  }

 private:
  Expr dispatch(const Syntax& syntax, Expected expected) {
    const std::string& text = syntax.token.text;
    switch (syntax.kind) {
      case Kind::number:
        return parse_literal(text, expected.value_or(default_literal_type(text)));
      case Kind::boolean:
        return integer_constant(DType::boolean, text == "true" ? 1 : 0);
      case Kind::name:
        return locals_.contains(text) ? locals_.at(text) : resolve_(syntax, locals_);
      case Kind::index:
      case Kind::reduction:
      case Kind::scan:
        return resolve_(syntax, locals_);
      case Kind::let:
        return let(syntax, expected);
      case Kind::operation:
      case Kind::call:
        if (const std::optional<Op> op = op_of(syntax)) return operation(*op, syntax, expected);
        return special_call(syntax, expected);
      default:
        throw InputError("expected a single value here");
    }
  }

  Expr let(const Syntax& syntax, Expected expected) {
    const Bindings outer = locals_;
    for (size_t i = 0; i + 1 < syntax.parts.size(); ++i) {
      const Syntax& binding = syntax.parts[i];
      locals_.insert_or_assign(binding.token.text, value_of(binding.parts[0]));
    }
    Expr body = value_of(syntax.parts.back(), expected);
    locals_ = outer;
    return body;
  }

  /// Two values of one type.
  std::pair<Expr, Expr> pair_of(const Syntax& first, const Syntax& second, Expected expected) {
    const Expected first_open = open_type(first);
    const Expected second_open = open_type(second);
    if (first_open && !second_open) {
      const Expr typed = value_of(second, expected);
      return {value_of(first, typed->dtype), typed};
    }
    if (first_open && !expected) expected = is_float(*first_open) ? first_open : second_open;
    const Expr typed = value_of(first, expected);
    return {typed, value_of(second, typed->dtype)};
  }

  Expr operation(Op op, const Syntax& syntax, Expected expected) {
    require_arguments(syntax, is_unary(op) ? 1 : 2);
    if (!expected || is_comparison(op)) expected = open_type(syntax);
    if (is_unary(op)) return unary(op, value_of(syntax.parts[0], expected));
    const auto [a, b] = pair_of(syntax.parts[0], syntax.parts[1], expected);
    if (syntax.token.is("//") && is_float(a->dtype)) return unary(Op::floor, a / b);
    const bool swaps = syntax.kind == Kind::operation && find_infix(syntax.token.text)->swaps;
    return swaps ? binary(op, b, a) : binary(op, a, b);
  }

  Expr special_call(const Syntax& syntax, Expected expected) {
    const std::string& name = syntax.token.text;
    const std::vector<Syntax>& args = syntax.parts;
    if (const std::optional<DType> dtype = parse_dtype(name)) {
      require_arguments(syntax, 1);
      return cast(*dtype, value_of(args[0], args[0].kind == Kind::number ? dtype : std::nullopt));
    }
    if (name == "select") {
      require_arguments(syntax, 3);
      const Expr condition = value_of(args[0]);
      const auto [a, b] = pair_of(args[1], args[2], expected);
      return select(condition, a, b);
    }
    if (name == "relu" || name == "sigmoid") {
      require_arguments(syntax, 1);
      const Expr x = value_of(args[0], expected);
      const Expr one = integer_constant(x->dtype, 1);
      return name == "relu" ? maximum(x, integer_constant(x->dtype, 0))
                            : one / (unary(Op::exp, -x) + one);
    }
    if (name == "nearest_code") {
      require_arguments(syntax, 1);
      return nearest_code(value_of(args[0], DType::f32));
    }
    if (name == "dot4") {
      require_arguments(syntax, 2);
      return dot4(value_of(args[0], DType::u32), value_of(args[1], DType::i32));
    }
    if (name == "checked") {
      require_arguments(syntax, 2);
      const auto [index, extent] = pair_of(args[0], args[1], DType::i64);
      return checked(index, extent);
    }
    if (name == "bitcast") {
      require_arguments(syntax, 2);
      const DType dtype = type_named(tokens_, args[0]);
      return bitcast(dtype, value_of(args[1]));
    }
    if (name == "min_value" || name == "max_value") {
      require_arguments(syntax, 1);
      return (name == "min_value" ? min_value : max_value)(type_named(tokens_, args[0]));
    }
    if (other_calls_) return other_calls_(syntax, locals_);
    if (parse_combiner(name) || is_built_in_reduction(name))
      throw InputError("{0} needs axes, as in {0}(x[r] for r < n)", name);
    throw InputError("there is no function '{}' on elements; tensors are indexed as x[i]", name);
  }

  const Tokens& tokens_;
  const Resolver& resolve_;
  const Resolver& other_calls_;
  Bindings locals_;
};

}  // namespace

Expr elaborate(const Tokens& tokens, const Syntax& syntax, const Resolver& resolve,
               std::optional<DType> expected, const Bindings& locals, const Resolver& other_calls) {
  return Elaborator(tokens, resolve, locals, other_calls).value_of(syntax, expected);
}

void require_arguments(const Syntax& call, size_t count) {
  if (call.parts.size() != count) {
    throw InputError("{} takes {} argument{}, not {}", call.token.text, count,
                     count == 1 ? "" : "s", call.parts.size());
  }
}

DType type_named(const Tokens& tokens, const Syntax& syntax) {
  const std::optional<DType> dtype = parse_dtype(syntax.token.text);
  if (!dtype || syntax.kind != Kind::name) tokens.fail(syntax.token, "expected a type");
  return *dtype;
}

bool is_untyped(const Syntax& syntax) { return open_type(syntax).has_value(); }

std::optional<Op> parse_op(std::string_view name) {
  for (auto code = static_cast<int>(Op::add); code <= static_cast<int>(Op::atanh); ++code) {
    if (to_string(static_cast<Op>(code)) == name) return static_cast<Op>(code);
  }
  return std::nullopt;
}

Expr elaborate_sizes(const Tokens& tokens, const Syntax& syntax) {
  const Resolver as_size = [](const Syntax& part, const Bindings& /*locals*/) {
    if (part.kind != Kind::name) throw InputError("only numbers and sizes can be used here");
    return variable(part.token.text);
  };
  return elaborate(tokens, syntax, as_size, DType::i64);
}

Expr elaborate_extent(const Tokens& tokens, const Syntax& syntax) {
  Expr extent = simplify(elaborate_sizes(tokens, syntax));
  if (extent->dtype != DType::i64 || extent.as_integer().value_or(0) < 0) {
    tokens.fail(syntax.token, fmt::format("{} cannot be an extent", to_text(extent)));
  }
  return extent;
}

TensorType parse_tensor_type(Tokens& tokens) {
  const std::optional<DType> dtype = parse_dtype(tokens.peek().text);
  if (!dtype) tokens.fail_expecting("a type such as f32[m, n]");
  tokens.next();
  TensorType type{*dtype, {}};
  if (!tokens.peek().starts_line && tokens.accept("[")) {
    tokens.list_until(
        "]", [&] { type.shape.push_back(elaborate_extent(tokens, parse_arithmetic(tokens))); });
  }
  return type;
}

}  // namespace hone
