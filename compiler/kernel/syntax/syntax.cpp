#include "compiler/kernel/syntax/syntax.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/base/limits.h"

namespace hone {
namespace {

using Kind = Syntax::Kind;

template <typename... Parts>
std::vector<Syntax> parts_of(Parts... parts) {
  std::vector<Syntax> all;
  (all.push_back(std::move(parts)), ...);
  return all;
}

class Parser {
 public:
  explicit Parser(Tokens& tokens) : tokens_(tokens) {}

  Syntax expression() {
    if (!tokens_.peek().is("let")) return operators_above(Precedence::lowest);
    const Token& first = tokens_.peek();
    std::vector<Syntax> parts;
    while (tokens_.accept("let")) {
      parts.push_back(attribute());
      tokens_.expect(";");
    }
    parts.push_back(operators_above(Precedence::lowest));
    return make(Kind::let, first, std::move(parts));
  }

  Syntax operators_above(Precedence floor) {
    const Tokens::Nesting nesting(tokens_);
    Syntax left = prefixed();
    std::optional<Syntax> last_compared;
    while (const Infix* infix = peek_infix()) {
      if (infix->precedence <= floor) break;
      const Token& token = tokens_.next();
      Syntax right = operators_above(infix->precedence);
      const std::optional<Syntax> middle = std::exchange(
          last_compared, is_comparison(infix->op) ? std::optional(right) : std::nullopt);
      if (middle && is_comparison(infix->op)) {  // a <= b < c means a <= b & b < c.
        if (middle->size > limits::size_operations) {
          tokens_.fail(
              token,
              fmt::format("a chained comparison repeats more than {} operations; name its middle",
                          limits::size_operations));
        }

        right = make(Kind::operation, token, parts_of(*middle, std::move(right)));
        left = make(Kind::operation, {Token::Kind::symbol, "&", token.offset},
                    parts_of(std::move(left), std::move(right)));
      } else {
        left = make(Kind::operation, token, parts_of(std::move(left), std::move(right)));
      }
    }
    return left;
  }

 private:
  Syntax make(Kind kind, const Token& token, std::vector<Syntax> parts = {}) const {
    int depth = 0;
    int64_t size = 1;
    for (const Syntax& part : parts) {
      depth = std::max(depth, part.depth + 1);
      size += part.size;
    }
    tokens_.require_depth(depth);
    return {kind, token, std::move(parts), depth, size};
  }

  const Infix* peek_infix() const {
    const Token& token = tokens_.peek();
    return token.is(token.text) ? find_infix(token.text) : nullptr;
  }

  /// A bracket on a new line starts something new, rather than continuing a name.
  bool accept_on_line(std::string_view spelling) {
    return !tokens_.peek().starts_line && tokens_.accept(spelling);
  }

  Syntax prefixed() {
    const Token& token = tokens_.peek();
    if (tokens_.accept("not")) {
      return make(Kind::operation, token, parts_of(operators_above(Precedence::bit_and)));
    }
    if (tokens_.accept("-") || tokens_.accept("~")) {
      Syntax operand = operators_above(Precedence::prefix);
      if (token.is("-") && operand.kind == Kind::number && !operand.token.text.starts_with('-')) {
        return make(Kind::number, {Token::Kind::number, "-" + operand.token.text, token.offset});
      }
      return make(Kind::operation, token, parts_of(std::move(operand)));
    }
    Syntax value = primary();
    while (accept_on_line(".")) {
      value = make(Kind::member, tokens_.expect(Token::Kind::number, "a member's number"),
                   parts_of(std::move(value)));
    }
    return value;
  }

  Syntax primary() {
    const Token& token = tokens_.peek();
    if (token.kind == Token::Kind::number || token.is("inf") || token.is("nan")) {
      return make(Kind::number, tokens_.next());
    }
    if (token.is("true") || token.is("false")) return make(Kind::boolean, tokens_.next());
    if (token.kind == Token::Kind::string) return make(Kind::string, tokens_.next());
    if (tokens_.accept("[")) return make(Kind::list, token, expressions_until("]"));
    if (tokens_.accept("(")) {
      std::vector<Syntax> parts = expressions_until(")");
      return parts.size() == 1 ? std::move(parts[0]) : make(Kind::tuple, token, std::move(parts));
    }
    tokens_.expect(Token::Kind::name, "a value");
    if (accept_on_line("[")) return make(Kind::index, token, expressions_until("]"));
    return accept_on_line("(") ? call(token) : make(Kind::name, token);
  }

  std::vector<Syntax> expressions_until(std::string_view close) {
    std::vector<Syntax> parts;
    tokens_.list_until(close, [&] { parts.push_back(expression()); });
    return parts;
  }

  Syntax attribute() {
    const Token& name = tokens_.expect(Token::Kind::name, "a name");
    tokens_.expect("=");
    const Tokens::Nesting nesting(tokens_);
    return make(Kind::attribute, name, parts_of(expression()));
  }

  Syntax call(const Token& callee) {
    Kind kind = Kind::call;
    std::vector<Syntax> parts;
    tokens_.list_until(")", [&] {
      parts.push_back(tokens_.peek(1).is("=") ? attribute() : expression());
      if (parts.size() == 1) kind = clauses(parts);
    });
    return make(kind, callee, std::move(parts));
  }

  /// Takes what may follow a call's first argument and make it a reduction or a scan.
  Kind clauses(std::vector<Syntax>& parts) {
    if (tokens_.accept("along")) {
      parts.push_back(make(Kind::name, tokens_.expect(Token::Kind::name, "an axis")));
      if (!tokens_.peek().is(")")) tokens_.fail_expecting("')'");
      return Kind::scan;
    }
    if (tokens_.accept("at")) {
      const Token& bracket = tokens_.expect("[");
      parts.push_back(make(Kind::list, bracket, expressions_until("]")));
    }
    if (!tokens_.accept("for") && parts.size() == 1) return Kind::call;
    while (!tokens_.peek().is(")")) {
      const Token& axis = tokens_.expect(Token::Kind::name, "an axis");
      tokens_.expect("<");
      parts.push_back(make(Kind::range, axis, parts_of(operators_above(Precedence::comparison))));
      if (!tokens_.accept(",")) break;
    }
    return Kind::reduction;
  }

  Tokens& tokens_;
};

}  // namespace

Syntax parse_syntax(Tokens& tokens) { return Parser(tokens).expression(); }

Syntax parse_arithmetic(Tokens& tokens) {
  return Parser(tokens).operators_above(Precedence::comparison);
}

}  // namespace hone
