#include "compiler/frontend/language/translate.h"

#include <algorithm>
#include <utility>

#include "compiler/graph/builtins.h"
#include "compiler/graph/text.h"
#include "compiler/kernel/literal.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/syntax/elaborate.h"
#include "compiler/ops/known_elements.h"

namespace hone::language {
namespace {

using Kind = Syntax::Kind;
using Values = std::vector<Value>;

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void refuse_attributes(const Syntax& call) {
  if (std::ranges::count(call.parts, Kind::attribute, &Syntax::kind) != 0) {
    throw InputError("'{}' takes no attributes", call.token.text);
  }
}

const Item& result_of(const Callee& callee) {
  if (callee.result) return *callee.result;
  throw InputError("'{}' is used before its end, so it must declare its result with ->",
                   callee.function);
}

Item translate_name(const Translator& in, const std::string& name) {
  if (in.scope.items.contains(name)) return in.scope.items.at(name);
  if (in.scope.functions.contains(name)) return in.close(in.scope.functions.at(name), {});
  if (in.kernels.contains(name)) throw InputError("a kernel can only be called; wrap it in a fn");
  throw InputError("'{}' is not defined", name);
}

Item translate_tuple(const Translator& in, const Syntax& syntax, const Item* declared) {
  const bool is_declared =
      declared != nullptr && !declared->value && declared->members.size() == syntax.parts.size();
  Item tuple;
  for (size_t i = 0; i < syntax.parts.size(); ++i) {
    tuple.members.push_back(
        in.translate(syntax.parts[i], is_declared ? &declared->members[i] : nullptr));
  }
  return tuple;
}

/// Whether it is a list of plain numbers, or of such lists.
bool is_array(const Syntax& syntax) {
  return syntax.kind == Kind::list && !syntax.parts.empty() &&
         std::ranges::all_of(syntax.parts,
                             [](const Syntax& part) { return is_untyped(part) || is_array(part); });
}

bool takes_type(const Syntax& syntax) { return is_untyped(syntax) || is_array(syntax); }

Item translate_array(const Translator& in, const Syntax& array, const Item* declared) {
  std::vector<int64_t> shape;
  std::vector<Syntax> numbers{array};
  while (numbers[0].kind == Kind::list) {
    shape.push_back(std::ssize(numbers[0].parts));
    for (const Syntax& row : std::exchange(numbers, {})) {
      if (row.kind != Kind::list || std::ssize(row.parts) != shape.back())
        in.tokens.fail(row.token, fmt::format("expected a list of {}", shape.back()));
      numbers.insert(numbers.end(), row.parts.begin(), row.parts.end());
    }
  }
  const auto is_real = [&](const Syntax& number) {
    return is_float(in.scope.size_expression(in.tokens, number)->dtype);
  };
  const DType dtype = declared != nullptr && declared->value  ? declared->value->type.dtype
                      : std::ranges::any_of(numbers, is_real) ? DType::f32
                                                              : DType::i64;
  const Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    const Expr number = ops::fold_literals(in.scope.size_expression(in.tokens, numbers[i], dtype));
    if (number->dtype != dtype)
      in.tokens.fail(numbers[i].token,
                     fmt::format("expected a number of type {}", to_string(dtype)));
    set_element(tensor, i, number);
  }
  return {in.builder.constant(tensor)};
}

Item translate_member(const Translator& in, const Syntax& syntax) {
  const Item tuple = in.translate(syntax.parts[0]);
  if (tuple.value) throw InputError("{} is not a tuple", type_text(*tuple.value));
  const auto index = static_cast<size_t>(parse_literal(syntax.token.text, DType::u32)->integer);
  if (index >= tuple.members.size())
    throw InputError("the tuple has only {} members", tuple.members.size());
  return tuple.members[index];
}

/// An operator's operands. Numbers take the type of the last operand that is not `bool`, unless
/// they are indices.
Values operands_of(const Translator& in, const Syntax& call, const Item* declared) {
  Item operands;
  std::optional<Item> typed;
  if (declared != nullptr && is_untyped(call)) typed = *declared;
  for (const Syntax& part : call.parts) {
    Item& operand = operands.members.emplace_back();
    if (part.kind == Kind::attribute || takes_type(part)) continue;
    operand = in.translate(part);
    if (operand.value && operand.value->type.dtype != DType::boolean) typed = operand;
  }
  if (call.token.text == "take" || call.token.text == "strided_slice") typed.reset();
  for (size_t i = 0; i < call.parts.size(); ++i) {
    if (takes_type(call.parts[i]))
      operands.members[i] = in.translate(call.parts[i], typed ? &*typed : nullptr);
  }
  return operands.values();
}

Item translate_operation(const Translator& in, const Syntax& syntax, const Item* declared) {
  Values operands = operands_of(in, syntax, declared);
  if (operands.size() != syntax.parts.size())
    throw InputError("'{}' does not take tuples", syntax.token.text);
  if (operands.size() == 1)
    return Item::of(in.builder.apply(syntax.token.is("-") ? "neg" : "bit_not", operands));
  const Infix& infix = *find_infix(syntax.token.text);
  if (infix.swaps) std::swap(operands[0], operands[1]);
  const Values results = in.builder.apply(to_string(infix.op), operands);
  const bool rounds_down = syntax.token.is("//") && is_float(operands[0].type.dtype);
  return Item::of(rounds_down ? in.builder.apply("floor", results) : results);
}

Item call_kernel(const Translator& in, const Kernel& kernel, const Syntax& call) {
  Bindings sizes;
  for (const auto& [name, attribute] : in.attributes(call)) {
    const auto* size = std::get_if<Expr>(&attribute);
    if (size == nullptr || (*size)->dtype != DType::i64 || size->as_integer().value_or(0) < 0) {
      throw InputError("the size '{}' must be an integer that is not negative", name);
    }
    sizes.emplace(name, *size);
  }
  Values parameters;
  for (const Input& input : kernel.inputs) parameters.push_back({input.name, input.type});
  return Item::of(in.builder.call(kernel, in.arguments(call, 0, parameters), sizes, in.indices));
}

Item call_function(const Translator& in, const Callee& callee, const Syntax& call) {
  refuse_attributes(call);
  const Values own(callee.parameters.begin() + std::ssize(callee.captured),
                   callee.parameters.end());
  const Values args = in.arguments(call, 0, own);
  if (args.size() != own.size()) {
    throw InputError("expected {} argument{}, but got {}", own.size(), own.size() == 1 ? "" : "s",
                     args.size());
  }
  const Item& result = result_of(callee);
  return result.with_values(in.builder.call(callee.function, {callee.parameters, result.values()},
                                            joined(callee.captured, args)));
}

Item translate_call(const Translator& in, const Syntax& call, const Item* declared) {
  const std::string& name = call.token.text;
  if (builtin::is_reserved(name)) return translate_builtin(in, call, declared);
  const Item item = in.scope.items.contains(name) ? in.scope.items.at(name) : Item();
  if (item.value && item.value->signature) {
    refuse_attributes(call);
    const Values results =
        in.builder.call(*item.value, in.arguments(call, 0, item.value->signature->parameters));
    return item.members.empty() ? Item::of(results) : item.members[0].with_values(results);
  }
  if (in.scope.functions.contains(name))
    return call_function(in, in.scope.functions.at(name), call);
  if (in.kernels.contains(name)) return call_kernel(in, in.kernels.at(name), call);
  if (parse_dtype(name)) {
    refuse_attributes(call);
    return Item::of(in.builder.apply("cast", in.arguments(call), {{"dtype", name}}));
  }
  const Values operands = operands_of(in, call, declared);
  const bool is_pairwise = (name == "min" || name == "max") && operands.size() == 2;
  return Item::of(
      in.builder.apply(is_pairwise ? name + "imum" : name, operands, in.attributes(call)));
}

Item dispatch(const Translator& in, const Syntax& syntax, const Item* declared) {
  if (in.scope.is_size_expression(syntax)) {
    const bool is_typed = declared != nullptr && declared->value;
    const auto dtype = is_typed ? std::optional(declared->value->type.dtype) : std::nullopt;
    return {in.builder.scalar(in.scope.size_expression(in.tokens, syntax, dtype))};
  }
  if (is_array(syntax)) return translate_array(in, syntax, declared);
  switch (syntax.kind) {
    case Kind::name:
      return translate_name(in, syntax.token.text);
    case Kind::tuple:
    case Kind::list:
      return translate_tuple(in, syntax, declared);
    case Kind::member:
      return translate_member(in, syntax);
    case Kind::operation:
      return translate_operation(in, syntax, declared);
    case Kind::call:
      return translate_call(in, syntax, declared);
    case Kind::string:
    case Kind::attribute:
      throw InputError("expected a value here");
    default:
      throw InputError(
          "only a kernel can index, reduce over axes or use let; a fn works on whole tensors");
  }
}

ops::Attribute attribute_of(const Translator& in, const Syntax& syntax) {
  const std::string& text = syntax.token.text;
  if (syntax.kind == Kind::string) return text;
  if (syntax.kind == Kind::name && parse_dtype(text) && !in.scope.sizes.contains(text)) return text;
  if (syntax.kind == Kind::number && is_float(default_literal_type(text)))
    return parse_literal(text, DType::f64)->real;
  if (syntax.kind != Kind::list && syntax.kind != Kind::tuple)
    return simplify(in.scope.size_expression(in.tokens, syntax));
  std::vector<Expr> list;
  for (const Syntax& part : syntax.parts)
    list.push_back(simplify(in.scope.size_expression(in.tokens, part)));
  return list;
}

}  // namespace

Item Translator::translate(const Syntax& syntax, const Item* declared) const {
  const size_t first = builder.node_count();
  Item item = tokens.blaming(syntax.token, [&] { return dispatch(*this, syntax, declared); });
  if (syntax.kind == Kind::call || syntax.kind == Kind::operation)
    builder.set_source(first, {syntax.token.text, fmt::format("line {}", syntax.token.line)});
  return item;
}

Value Translator::translate_value(const Syntax& syntax, const Item* declared) const {
  const Item item = translate(syntax, declared);
  if (!item.value) tokens.fail(syntax.token, "expected one value, but this is a tuple");
  return *item.value;
}

Values Translator::arguments(const Syntax& call, size_t first, const Values& parameters) const {
  Values args;
  const auto add = [&](const Syntax& part, const auto& self) -> void {
    if (part.kind == Kind::tuple) {
      for (const Syntax& member : part.parts) self(member, self);
    } else if (part.kind != Kind::attribute) {
      const bool is_open = args.size() < parameters.size() && takes_type(part);
      const Item declared = is_open ? Item{parameters[args.size()]} : Item();
      args = joined(args, translate(part, is_open ? &declared : nullptr).values());
    }
  };
  for (size_t i = first; i < call.parts.size(); ++i) add(call.parts[i], add);
  return args;
}

ops::Attributes Translator::attributes(const Syntax& call) const {
  ops::Attributes all;
  for (const Syntax& part : call.parts) {
    if (part.kind != Kind::attribute) continue;
    ops::Attribute value =
        tokens.blaming(part.token, [&] { return attribute_of(*this, part.parts[0]); });
    if (!all.emplace(part.token.text, std::move(value)).second)
      tokens.fail(part.token, "this is given twice");
  }
  return all;
}

Item Translator::close(const Callee& callee, const Values& args) const {
  const Item& result = result_of(callee);
  return {builder.closure(callee.function, {callee.parameters, result.values()},
                          joined(callee.captured, args)),
          {result}};
}

}  // namespace hone::language
