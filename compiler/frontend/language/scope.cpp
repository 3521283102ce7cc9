#include "compiler/frontend/language/scope.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/sizes.h"
#include "compiler/kernel/syntax/elaborate.h"

namespace hone::language {
namespace {

void refill(Item& item, const std::vector<Value>& values, size_t& next) {
  if (item.value) {
    item.value = values.at(next++);
    return;
  }
  for (Item& member : item.members) refill(member, values, next);
}

std::vector<Value> unnamed(std::vector<Value> values) {
  for (Value& value : values) value.name.clear();
  return values;
}

Item parse_members(const Scope& scope, Tokens& tokens) {
  Item tuple;
  tokens.expect("(");
  tokens.list_until(")", [&] {
    std::string label;
    if (tokens.peek(1).is(":")) {
      label = tokens.expect(Token::Kind::name, "a name").text;
      tokens.next();
    }
    Item& member = tuple.members.emplace_back(scope.parse_type(tokens));
    if (member.value) member.value->name = label;
  });
  return tuple;
}

}  // namespace

std::vector<Value> Item::values() const {
  if (value) return {*value};
  std::vector<Value> all;
  for (const Item& member : members) {
    for (Value& inner : member.values()) all.push_back(std::move(inner));
  }
  return all;
}

Item Item::with_values(const std::vector<Value>& values) const {
  Item result = *this;
  size_t next = 0;
  refill(result, values, next);
  return result;
}

bool Item::is_grouped_like(const Item& other) const {
  if (values().size() != other.values().size()) return false;
  const auto is_flat = [](const Item& item) {
    return item.value || std::ranges::all_of(item.members, [](const Item& member) {
             return member.value.has_value();
           });
  };
  return is_flat(*this) || is_flat(other) ||
         std::ranges::equal(members, other.members, &Item::is_grouped_like);
}

Item Item::of(const std::vector<Value>& values) {
  if (values.size() == 1) return {values[0]};
  Item tuple;
  for (const Value& member : values) tuple.members.push_back({member});
  return tuple;
}

Item Scope::parse_type(Tokens& tokens) const {
  const Tokens::Nesting nesting(tokens);
  if (tokens.accept("fn")) {
    const Item parameters = parse_members(*this, tokens);
    tokens.expect("->");
    const Item result = parse_type(tokens);
    return {Value{.signature = Signature{unnamed(parameters.values()), unnamed(result.values())}},
            {result}};
  }
  if (!tokens.peek().is("(")) return {Value{"", bind_sizes(parse_tensor_type(tokens), sizes)}};
  Item tuple = parse_members(*this, tokens);
  return tuple.members.size() == 1 ? tuple.members[0] : tuple;
}

Expr Scope::size_expression(const Tokens& tokens, const Syntax& syntax,
                            std::optional<DType> expected) const {
  const Resolver resolve = [&](const Syntax& part, const Bindings& /*locals*/) {
    const std::string& name = part.token.text;
    if (part.kind == Syntax::Kind::name && sizes.contains(name)) return sizes.at(name);
    if (items.contains(name)) {
      throw InputError("'{0}' is a tensor; to use its value here, first write: size n = {0}", name);
    }
    throw InputError("'{}' is not a size", name);
  };
  return elaborate(tokens, syntax, resolve, expected);
}

bool Scope::is_size_expression(const Syntax& syntax) const {
  const std::string& name = syntax.token.text;
  const auto all_parts_are = [&] {
    return std::ranges::all_of(syntax.parts,
                               [&](const Syntax& part) { return is_size_expression(part); });
  };
  switch (syntax.kind) {
    case Syntax::Kind::number:
    case Syntax::Kind::boolean:
      return true;
    case Syntax::Kind::name:
      return sizes.contains(name);
    case Syntax::Kind::operation:
      return all_parts_are();
    case Syntax::Kind::call:
      if (name == "min_value" || name == "max_value") return true;
      if (is_untyped(syntax) && !functions.contains(name) && !items.contains(name))
        return all_parts_are();
      return (parse_dtype(name) || name == "min" || name == "max") && all_parts_are();
    default:
      return false;
  }
}

void Scope::name_sizes(const Value& declared, const Value& actual) {
  for (const Expr& extent : declared.type.shape) {
    if (extent->op == Op::variable && items.contains(extent->name) &&
        !sizes.contains(extent->name)) {
      throw InputError("'{}' is a value, so it cannot be a size", extent->name);
    }
  }
  bind_lone_sizes(declared.type.shape, actual.type.shape, sizes);
}

void Scope::define(const std::string& name, Item item) {
  if (sizes.contains(name)) throw InputError("'{}' is a size, so it cannot be a value", name);
  items.insert_or_assign(name, std::move(item));
}

}  // namespace hone::language
