#include "compiler/kernel/syntax/parse_combiner.h"

#include <algorithm>
#include <utility>

#include "compiler/kernel/simplify.h"
#include "compiler/kernel/syntax/elaborate.h"

namespace hone {
namespace {

using Kind = Syntax::Kind;

class CombinerParser {
 public:
  CombinerParser(Tokens& tokens, const Tuple& terms) : tokens_(tokens), terms_(terms) {}

  TupleCombiner parse(std::optional<DType> expected) {
    tokens_.expect("{");
    // A line may use the accumulators of later ones, so all are read before any is elaborated.
    std::vector<Line> lines;
    while (!tokens_.peek().is("return")) lines.push_back(parse_line());
    if (combiner_.accumulators.size() < terms_.size()) {
      tokens_.fail(tokens_.peek(), fmt::format("{} terms need as many accumulators, not {}",
                                               terms_.size(), combiner_.accumulators.size()));
    }
    Bindings lets;
    for (const Line& line : lines) define(line, lets);
    tokens_.expect("return");
    combiner_.result = elaborate(
        tokens_, parse_syntax(tokens_),
        [this](const Syntax& part, const Bindings&) { return resolve_finished(part); }, expected);
    tokens_.accept(";");
    tokens_.expect("}");
    return combiner_;
  }

 private:
  struct Line {
    Token name;
    Syntax value;
    std::optional<size_t> accumulator;  ///< Or else it is a `let`.
  };

  Line parse_line() {
    const bool is_let = tokens_.accept("let");
    const Token& name = tokens_.expect(
        Token::Kind::name, "an accumulator such as a = 0 then a[0] + a[1], or 'return'");
    tokens_.expect("=");
    const std::optional<size_t> number = is_let ? std::nullopt : std::optional(declare(name));
    Line line{name, parse_syntax(tokens_), number};
    tokens_.accept(";");
    return line;
  }

  /// Reads up to the merged value, and returns the accumulator's number.
  size_t declare(const Token& name) {
    const size_t number = combiner_.accumulators.size();
    if (number == terms_.size())
      tokens_.fail(name, fmt::format("there is no term for the accumulator '{}'", name.text));
    if (find(name.text) != nullptr)
      tokens_.fail(name, fmt::format("two accumulators are called '{}'", name.text));
    const Syntax start = parse_syntax(tokens_);
    const Resolver refuse = [](const Syntax&, const Bindings&) -> Expr {
      throw InputError("an accumulator starts from a number");
    };
    const Expr identity = elaborate(tokens_, start, refuse, terms_[number]->dtype);
    if (identity->op != Op::constant)
      tokens_.fail(start.token, "an accumulator starts from a number");
    require_type(start, identity, number);
    combiner_.accumulators.push_back({name.text, identity});
    tokens_.expect("then");
    return number;
  }

  void define(const Line& line, Bindings& lets) {
    const Resolver resolve = [this](const Syntax& part, const Bindings&) {
      return resolve_merging(part);
    };
    if (!line.accumulator) {
      lets.insert_or_assign(line.name.text, elaborate(tokens_, line.value, resolve, {}, lets));
      return;
    }
    const size_t number = *line.accumulator;
    const Expr merged = elaborate(tokens_, line.value, resolve, terms_[number]->dtype, lets);
    require_type(line.value, merged, number);
    combiner_.accumulators[number].merged = merged;
  }

  void require_type(const Syntax& syntax, const Expr& value, size_t number) const {
    if (value->dtype == terms_[number]->dtype) return;
    tokens_.fail(syntax.token,
                 fmt::format("this is {}, but the accumulator's term is {}",
                             to_string(value->dtype), to_string(terms_[number]->dtype)));
  }

  const Accumulator* find(const std::string& name) const {
    const auto found = std::ranges::find(combiner_.accumulators, name, &Accumulator::name);
    return found == combiner_.accumulators.end() ? nullptr : &*found;
  }

  const Accumulator& named_by(const Syntax& syntax) const {
    const Accumulator* found = find(syntax.token.text);
    if (found == nullptr || (syntax.kind != Kind::name && syntax.kind != Kind::index))
      throw InputError("a combiner can use only its accumulators, not '{}'", syntax.token.text);
    return *found;
  }

  Expr resolve_merging(const Syntax& syntax) const {
    const Accumulator& accumulator = named_by(syntax);
    const bool is_numbered = syntax.parts.size() == 1 && syntax.parts[0].kind == Kind::number;
    if (is_numbered && syntax.parts[0].token.text == "0") return in_first(accumulator);
    if (is_numbered && syntax.parts[0].token.text == "1") return in_second(accumulator);
    throw InputError("write {0}[0] or {0}[1], for one of the two values that merge",
                     accumulator.name);
  }

  Expr resolve_finished(const Syntax& syntax) const {
    const Accumulator& accumulator = named_by(syntax);
    if (!syntax.parts.empty())
      throw InputError("the finished accumulator '{}' takes no index", accumulator.name);
    return finished(accumulator);
  }

  Tokens& tokens_;
  const Tuple& terms_;
  TupleCombiner combiner_;
};

}  // namespace

bool is_built_in_reduction(std::string_view name) {
  return name == "argmin" || name == "argmax" || name == "variance";
}

Stage built_in_reduction(std::string_view name, const Stage& stage) {
  Expr position = 0;
  Expr count = 1;
  Bindings first;
  for (const Axis& axis : stage.inner_axes) {
    position = position * axis.extent + variable(axis.name);
    count = simplify(count * axis.extent);
    first.emplace(axis.name, 0);
  }
  const Expr& value = stage.value;
  if (name == "variance") {
    TupleCombiner combiner = variance_combiner(value->dtype);
    return with_tuple(stage, std::move(combiner), variance_terms(value, substitute(value, first)));
  }
  const Ranking ranking{name == "argmin" ? Combiner::min : Combiner::max};
  return with_tuple(stage, best_place_combiner(ranking, value->dtype, count),
                    best_place_terms(value, simplify(position), count));
}

TupleCombiner parse_tuple_combiner(Tokens& tokens, const Tuple& terms,
                                   std::optional<DType> expected) {
  return CombinerParser(tokens, terms).parse(expected);
}

}  // namespace hone
