#include "compiler/frontend/language/parse_function.h"

#include <algorithm>
#include <set>

#include "compiler/frontend/language/loop_head.h"
#include "compiler/frontend/language/translate.h"
#include "compiler/graph/builtins.h"
#include "compiler/graph/rename.h"
#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"

namespace hone::language {
namespace {

using Values = std::vector<Value>;

class FunctionParser {
 public:
  FunctionParser(File& file, Scope scope, const std::string& function)
      : file_(file),
        tokens_(file.tokens),
        scope_(std::move(scope)),
        builder_(function, file.names) {}

  /// Parses the body. What `callee` captures keeps its names, so the scope stays true.
  Item parse(const Header& header, const Callee& callee) {
    name_ = callee.function;
    for (const Value& value : callee.captured) builder_.parameter(value);
    add_parameters(header);
    tokens_.seek(header.body);
    const Item* declared = header.result ? &*header.result : nullptr;
    Item result = parse_block(declared, true);

    std::vector<std::string> labels;
    if (declared != nullptr) {
      result = tokens_.blaming(result_token_, [&] { return conform(result, *declared); });
      for (const Value& value : declared->values()) labels.push_back(value.name);
    }
    file_.program.functions.push_back(
        tokens_.blaming(header.name, [&] { return builder_.finish(result.values(), labels); }));
    return result;
  }

 private:
  Translator translator() { return {tokens_, file_.kernels, file_.indices, scope_, builder_}; }

  void add_parameters(const Header& header) {
    for (const auto& [name, type] : header.parameters) {
      scope_.items.erase(name.text);
      for (const Value& value : type.values())
        tokens_.blaming(name, [&] { scope_.name_sizes(value, value); });
    }
    for (const auto& parameter : header.parameters) {
      const Token& name = parameter.first;
      const Item& type = parameter.second;
      Values values = type.values();
      for (size_t i = 0; i < values.size(); ++i) {
        values[i].name = type.value ? name.text : fmt::format("{}.{}", name.text, i);
        values[i] = builder_.parameter(values[i]);
      }
      tokens_.blaming(name, [&] { scope_.define(name.text, type.with_values(values)); });
    }
  }

  /// A function's body ends with `return`, and a branch with its value.
  Item parse_block(const Item* declared, bool is_body) {
    const Tokens::Nesting nesting(tokens_);
    tokens_.expect("{");
    while (!tokens_.peek().is("}")) {
      const Token& first = tokens_.peek();
      const Token& second = tokens_.peek(1);
      if (tokens_.accept("return")) {
        if (!is_body)
          tokens_.fail(first,
                       "a branch or a loop ends with its value: return if c { a } else { b }");
        return close_block(first, parse_values(declared));
      }
      if (first.is("fn")) {
        parse_nested_function();
      } else if (first.text == "size" && second.kind == Token::Kind::name) {
        parse_size();
      } else if (second.is("=") || second.is(":") || (second.is(",") && is_assignment())) {
        parse_assignment();
      } else {
        Item item = parse_values(is_body ? nullptr : declared);
        if (!is_body && tokens_.peek().is("}")) return close_block(first, std::move(item));
        if (!item.values().empty())
          tokens_.fail(first, "this value is not used; assign it or return it");
      }
      tokens_.accept(";");
    }
    return close_block(tokens_.peek(), {});
  }

  Item close_block(const Token& closing, Item result) {
    tokens_.accept(";");
    tokens_.expect("}");
    result_token_ = closing;
    return result;
  }

  /// Tells `a, b = f(x)` from a branch's value `a, b`.
  bool is_assignment() const {
    size_t ahead = 1;
    while (tokens_.peek(ahead).is(",")) ahead += 2;
    return tokens_.peek(ahead).is("=") || tokens_.peek(ahead).is(":");
  }

  /// An `if`, a `for`, or one or more expressions.
  Item parse_values(const Item* declared) {
    if (tokens_.peek().is("for")) return parse_for();
    if (tokens_.peek().is("if")) return parse_if(declared);
    Syntax tuple{Syntax::Kind::tuple, tokens_.peek()};
    do {
      tuple.parts.push_back(parse_syntax(tokens_));
    } while (tokens_.accept(","));
    return translator().translate(tuple.parts.size() == 1 ? tuple.parts[0] : tuple, declared);
  }

  Item parse_if(const Item* declared) {
    const Tokens::Nesting nesting(tokens_);
    const Token& keyword = tokens_.expect("if");
    const Value condition = translator().translate_value(parse_syntax(tokens_));
    const Scope outer = scope_;
    Item form;
    const auto then_branch = [&] {
      form = parse_block(declared, false);
      scope_ = outer;
      return form.values();
    };
    const auto else_branch = [&] {
      if (!tokens_.accept("else")) return Values();
      const Item result =
          tokens_.peek().is("if") ? parse_if(declared) : parse_block(declared, false);
      scope_ = outer;
      if (result.values().size() == form.values().size() && !result.is_grouped_like(form))
        throw InputError("the branches group their tuples differently");
      return result.values();
    };
    const Values results = tokens_.blaming(
        keyword, [&] { return builder_.choose(condition, then_branch, else_branch); });
    return form.with_values(results);
  }

  Item parse_for() {
    const Tokens::Nesting nesting(tokens_);
    const Token& keyword = tokens_.expect("for");
    LoopHead head = parse_loop_head(tokens_, translator());
    const Scope outer = scope_;
    const auto body = [&](const Values& parameters) {
      for (size_t i = 0; i < parameters.size(); ++i) {
        builder_.suggest_name(parameters[i], head.names[i].text);
        scope_.name_sizes(parameters[i], parameters[i]);
        scope_.define(head.names[i].text, {parameters[i]});
      }
      const Item result = parse_block(nullptr, false);
      scope_ = outer;
      return result.values();
    };
    return Item::of(tokens_.blaming(
        keyword, [&] { return builder_.repeat(std::move(head.loop), head.args, body); }));
  }

  void parse_size() {
    tokens_.next();
    const Token& name = tokens_.next();
    if (scope_.sizes.contains(name.text) || scope_.items.contains(name.text)) {
      tokens_.fail(name, fmt::format("'{}' is already defined", name.text));
    }
    tokens_.expect("=");
    const Syntax syntax = parse_syntax(tokens_);
    if (scope_.is_size_expression(syntax)) {
      const Expr size = scope_.size_expression(tokens_, syntax, DType::i64);
      if (size->dtype != DType::i64) tokens_.fail(syntax.token, "a size must be i64");
      scope_.sizes.emplace(name.text, size);
      return;
    }
    const Value value = translator().translate_value(syntax);
    tokens_.blaming(syntax.token, [&] { builder_.add(BindSize{name.text}, {value}, {}); });
    scope_.sizes.emplace(name.text, variable(name.text));
  }

  void parse_assignment() {
    std::vector<Token> names;
    Item types;
    do {
      names.push_back(tokens_.expect(Token::Kind::name, "a name"));
      if (tokens_.accept(":")) types.members.push_back(scope_.parse_type(tokens_));
    } while (tokens_.accept(","));
    const Token& sign = tokens_.expect("=");
    const bool is_typed = !types.members.empty();
    if (is_typed && types.members.size() != names.size())
      tokens_.fail(sign, "give a type to all of these names, or to none");
    const Item declared = types.members.size() == 1 ? types.members[0] : types;

    const size_t nodes_before = builder_.node_count();
    Item item = parse_values(is_typed ? &declared : nullptr);
    tokens_.blaming(names[0], [&] {
      if (is_typed) {
        Values values = item.values();
        // An earlier statement's value keeps its type, since it has other uses.
        const bool is_new = builder_.node_count() > nodes_before;
        item = conform(
            is_new && builder_.declare(values, declared.values()) ? item.with_values(values) : item,
            declared);
      }
      const size_t count = item.value ? 1 : item.members.size();
      if (count == 0) throw InputError("this gives no value; a host call needs its result's type");
      if (names.size() > 1 && count != names.size())
        throw InputError("{} names for {} values", names.size(), count);
      for (size_t i = 0; i < names.size(); ++i) {
        const Item& part = names.size() == 1 ? item : item.members[i];
        if (part.value) builder_.suggest_name(*part.value, names[i].text);
        scope_.define(names[i].text, part);
      }
    });
  }

  /// Gives `item` its declared type. A new size there becomes a name for the extent in its place.
  Item conform(const Item& item, const Item& declared) {
    Values values = item.values();
    const Values types = declared.values();
    if (values.size() != types.size())
      throw InputError("expected {} values, but got {}", types.size(), values.size());
    if (!item.is_grouped_like(declared))
      throw InputError("this tuple is not grouped as its declared type is");
    for (size_t i = 0; i < values.size(); ++i) {
      if (!may_match(values[i], types[i])) {
        throw InputError("expected {}, but this is {}", type_text(types[i]), type_text(values[i]));
      }
      scope_.name_sizes(types[i], values[i]);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (!values[i].signature)
        values[i] = builder_.coerce(values[i], bind_sizes(types[i], scope_.sizes).type);
    }
    return declared.with_values(values);
  }

  /// A nested function becomes one of the program's, which takes what it captures first.
  void parse_nested_function() {
    const size_t start = tokens_.position();
    const Header header = parse_header(tokens_, scope_);
    std::set<std::string> mentioned;
    for (tokens_.seek(start); tokens_.position() < header.end;) {
      if (const Token& token = tokens_.next(); token.kind == Token::Kind::name)
        mentioned.insert(token.text);
    }
    mentioned.erase(header.name.text);
    for (const auto& [name, type] : header.parameters) mentioned.erase(name.text);
    Scope inner = scope_;
    std::erase_if(inner.items, [&](const auto& entry) { return !mentioned.contains(entry.first); });

    Callee callee = header.as_callee();
    callee.function = file_.names.fresh(name_ + "." + header.name.text);
    callee.captured = capture(mentioned);
    callee.parameters.insert(callee.parameters.begin(), callee.captured.begin(),
                             callee.captured.end());
    inner.functions.insert_or_assign(header.name.text, callee);
    const Item result = FunctionParser(file_, inner, callee.function).parse(header, callee);
    if (!callee.result) callee.result = result;
    scope_.items.erase(header.name.text);
    scope_.functions.insert_or_assign(header.name.text, callee);
  }

  /// The values behind `names`. The sizes behind them travel as the shape of an empty tensor.
  Values capture(const std::set<std::string>& names) {
    Values captured;
    std::set<std::string> sizes;
    const auto add = [&](const Values& values) {
      for (const Value& value : values) {
        if (std::ranges::count(captured, value) == 0) captured.push_back(value);
        for (const Expr& extent : value.type.shape) sizes.merge(variables_of(extent));
      }
    };
    for (const std::string& name : names) {
      if (scope_.items.contains(name)) add(scope_.items.at(name).values());
      if (scope_.functions.contains(name)) add(scope_.functions.at(name).captured);
      if (scope_.sizes.contains(name)) sizes.merge(variables_of(scope_.sizes.at(name)));
    }
    for (const Value& value : captured) {
      for (const Expr& extent : value.type.shape) {
        if (extent->op == Op::variable) sizes.erase(extent->name);
      }
    }
    if (sizes.empty()) return captured;
    TensorType carrier{DType::boolean, {0}};
    for (const std::string& size : sizes) carrier.shape.push_back(variable(size));
    captured.push_back(builder_.add(Reshape{}, {builder_.constant(Tensor(DType::boolean, {0}))},
                                    {{"", carrier}})[0]);
    return captured;
  }

  File& file_;
  Tokens& tokens_;
  Scope scope_;
  FunctionBuilder builder_;
  std::string name_;
  Token result_token_;  ///< Of the block that closed last.
};

}  // namespace

Callee Header::as_callee() const {
  Item all;
  for (const auto& [token, type] : parameters) all.members.push_back(type);
  return {name.text, {}, all.values(), result};
}

Header parse_header(Tokens& tokens, const Scope& scope) {
  tokens.expect("fn");
  Header header{tokens.expect(Token::Kind::name, "the function's name")};
  refuse_reserved(tokens, header.name);
  std::set<std::string> names;
  tokens.expect("(");
  tokens.list_until(")", [&] {
    const Token& name = tokens.expect(Token::Kind::name, "a parameter's name");
    if (!names.insert(name.text).second)
      tokens.fail(name, fmt::format("'{}' is defined twice", name.text));
    tokens.expect(":");
    header.parameters.emplace_back(name, scope.parse_type(tokens));
  });
  if (tokens.accept("->")) header.result = scope.parse_type(tokens);
  header.body = tokens.position();
  const Token& brace = tokens.expect("{");
  for (int depth = 1; depth > 0;) {
    const Token& token = tokens.next();
    if (token.kind == Token::Kind::end) tokens.fail(brace, "this brace is never closed");
    depth += static_cast<int>(token.is("{")) - static_cast<int>(token.is("}"));
  }
  header.end = tokens.position();
  return header;
}

void refuse_reserved(const Tokens& tokens, const Token& name) {
  if (builtin::is_reserved(name.text) || parse_dtype(name.text)) {
    tokens.fail(name, fmt::format("'{}' is built in; choose another name", name.text));
  }
}

void parse_function(File& file, const Header& header) {
  Callee& callee = file.top_level.functions.at(header.name.text);
  const Item result = FunctionParser(file, file.top_level, callee.function).parse(header, callee);
  if (!callee.result) callee.result = result;
}

}  // namespace hone::language
