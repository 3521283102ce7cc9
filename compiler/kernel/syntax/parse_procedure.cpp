#include "compiler/kernel/syntax/parse_procedure.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/simplify.h"
#include "compiler/kernel/syntax/check_marks.h"
#include "compiler/kernel/syntax/elaborate.h"
#include "compiler/kernel/syntax/vector_calls.h"
#include "compiler/kernel/text.h"

namespace hone {
namespace {

using Kind = Step::Kind;
using Mark = Step::Mark;

/// A larger `let` of sizes is computed once, and cannot be an extent.
constexpr int most_operations_to_repeat = 100;

class ProcedureParser {
 public:
  ProcedureParser(Tokens& tokens, const Kernel& kernel, const std::set<std::string>& sizes)
      : tokens_(tokens), kernel_(kernel), fixed_(sizes) {
    for (const std::string& size : sizes) scalars_.emplace(size, Scalar{variable(size)});
    for (const Input& input : kernel.inputs) tensors_.emplace(input.name, Array{input.type});
    for (const Stage& stage : kernel.stages)
      tensors_.emplace(stage.name, Array{stage.type(), kernel.is_output(stage.name)});
  }

  Procedure parse() && {
    procedure_.steps = parse_block();
    return std::move(procedure_);
  }

 private:
  struct Scalar {
    Expr value;
    bool is_mutable = false;
  };
  struct Array {
    TensorType type;
    bool is_mutable = false;
  };

  std::vector<Step> parse_block() {
    const Tokens::Nesting nesting(tokens_);
    const size_t outer = declared_.size();
    std::vector<Step> steps;
    for (tokens_.expect("{"); !tokens_.accept("}"); tokens_.accept(";"))
      tokens_.blaming(tokens_.peek(), [&] { parse_statement(steps); });
    forget_from(outer);
    return steps;
  }

  void forget_from(size_t first) {
    for (; declared_.size() > first; declared_.pop_back()) {
      scalars_.erase(declared_.back());
      tensors_.erase(declared_.back());
    }
  }

  /// These words are no keywords, so each counts only where it cannot start an assignment.
  bool accept_word(std::string_view word) {
    const Token& next = tokens_.peek(1);
    const bool assigns = next.is("=") || next.is("[") || tokens_.peek(2).is("=");
    if (tokens_.peek().kind != Token::Kind::name || tokens_.peek().text != word ||
        (assigns && next.kind == Token::Kind::symbol))
      return false;
    tokens_.next();
    return true;
  }

  void parse_statement(std::vector<Step>& steps) {
    if (accept_word("tune")) return parse_tunable(around_.empty() && steps.empty());
    if (accept_word("uncleared")) return parse_uncleared();
    if (tokens_.accept("let")) return parse_let(steps);
    steps.push_back(parse_step());
  }

  Step parse_step() {
    if (accept_word("var")) return parse_var();
    if (tokens_.accept("if")) return parse_branch();
    if (accept_word("prefetch")) return parse_prefetch();
    if (accept_word("fail")) {
      tokens_.expect("if");
      return {Kind::fail, {}, {parse_condition()}};
    }
    if (accept_word("barrier")) {
      if (std::ranges::count(around_, Mark::thread) == 0)
        throw InputError("a barrier belongs in a thread loop");
      return {Kind::barrier};
    }
    for (const Mark mark :
         {Mark::unroll, Mark::vector, Mark::parallel, Mark::block, Mark::thread}) {
      if (accept_word(to_string(mark))) return parse_loop(mark);
    }
    if (tokens_.peek().is("for")) return parse_loop(Mark::none);
    for (const char* word : {"while", "break", "continue"}) {
      if (accept_word(word))
        throw InputError("there is no {}; write a for loop with a bound, and an if inside it",
                         word);
    }
    if (accept_word("elif")) throw InputError("write else if");
    return parse_assignment();
  }

  const std::string& parse_new_name(std::string_view what) {
    const Token& name = tokens_.expect(Token::Kind::name, what);
    if (!is_identifier(name.text)) tokens_.fail(name, "this name is not an identifier");
    if (scalars_.contains(name.text) || tensors_.contains(name.text))
      tokens_.fail(name, fmt::format("'{}' is already defined", name.text));
    return name.text;
  }

  void declare(const std::string& name, Scalar scalar) {
    scalars_.emplace(declared_.emplace_back(name), std::move(scalar));
  }

  static Expr variable_like(const std::string& name, const Expr& value) {
    return Expr({.op = Op::variable, .dtype = value->dtype, .lanes = value->lanes, .name = name});
  }

  void parse_tunable(bool is_first) {
    Tunable tunable{parse_new_name("a tunable's name")};
    if (!is_first) throw InputError("tunables come before the other statements");
    tokens_.expect("=");
    tokens_.expect("[");
    tokens_.list_until("]", [&] {
      const std::optional<int64_t> value = parse_fixed("a tunable's value").as_integer();
      if (!value || std::ranges::count(tunable.values, *value) > 0)
        throw InputError("a tunable lists different whole numbers");
      tunable.values.push_back(*value);
    });
    if (tunable.values.empty()) throw InputError("a tunable needs a value");
    declare(tunable.name, {variable(tunable.name)});
    fixed_.insert(tunable.name);
    procedure_.tunables.push_back(std::move(tunable));
  }

  void parse_uncleared() {
    const std::string& name = tokens_.expect(Token::Kind::name, "an output").text;
    const auto is_zeros = [&](const Stage& stage) {
      return stage == zeros_stage(name, stage.type(), fixed_);
    };
    if (!kernel_.is_output(name) || !is_zeros(*kernel_.find_stage(name)))
      throw InputError("only an output that has no stage can be left uncleared");
    procedure_.uncleared.insert(name);
  }

  /// A `let` of sizes alone stands for its value, so that it can be part of an extent.
  void parse_let(std::vector<Step>& steps) {
    const std::string& name = parse_new_name("a name");
    tokens_.expect("=");
    const Expr value = value_of(parse_syntax(tokens_));
    if (is_fixed(value) && value->operations <= most_operations_to_repeat)
      return declare(name, {value});
    declare(name, {variable_like(name, value)});
    steps.push_back({Kind::let, name, {value}});
  }

  Step parse_var() {
    const std::string& name = parse_new_name("a name");
    std::optional<DType> dtype;
    if (tokens_.accept(":")) {
      dtype = type_named(tokens_, {.token = tokens_.expect(Token::Kind::name, "a type")});
      if (tokens_.accept("[")) return parse_array(name, *dtype);
    }
    if (!dtype) tokens_.expect("=");
    const Expr value = dtype && !tokens_.accept("=") ? integer_constant(*dtype, 0)
                                                     : value_of(parse_syntax(tokens_), dtype);
    if (value->dtype != dtype.value_or(value->dtype))
      throw InputError("'{}' is given a value of {}", name, to_string(value->dtype));
    declare(name, {variable_like(name, value), true});
    return {Kind::var, name, {value}};
  }

  Step parse_array(const std::string& name, DType dtype) {
    Step array{.kind = Kind::array, .name = name, .dtype = dtype};
    tokens_.list_until("]", [&] { array.operands.push_back(parse_fixed("an array's extent")); });
    array.is_cleared = tokens_.peek().starts_line || tokens_.peek().text != "uncleared";
    if (!array.is_cleared) tokens_.next();
    const TensorType type{dtype, array.operands};
    require_within_limits(type);
    tensors_.emplace(declared_.emplace_back(name), Array{type, true});
    return array;
  }

  Expr parse_condition() {
    const Syntax syntax = parse_syntax(tokens_);
    Expr condition = value_of(syntax);
    if (condition->dtype != DType::boolean)
      tokens_.fail(syntax.token, "a condition must be a bool");
    return condition;
  }

  Step parse_branch() {
    const Tokens::Nesting nesting(tokens_);
    Step branch{Kind::branch, {}, {parse_condition()}};
    around_.push_back(Mark::none);
    branch.body = parse_block();
    if (tokens_.accept("else"))
      branch.otherwise = tokens_.accept("if") ? std::vector{parse_branch()} : parse_block();
    around_.pop_back();
    return branch;
  }

  Step parse_prefetch() {
    tokens_.expect("(");
    const Token& tensor = tokens_.expect(Token::Kind::name, "a tensor");
    tensor_named({.token = tensor});
    tokens_.expect(",");
    const Expr byte = index_of(parse_syntax(tokens_));
    tokens_.expect(",");
    const Expr level = parse_fixed("the level of cache");
    if (level != 1 && level != 2 && level != 3) throw InputError("the level of cache is 1, 2 or 3");
    tokens_.expect(")");
    return {Kind::prefetch, tensor.text, {byte, level}};
  }

  Step parse_loop(Mark mark) {
    Step loop{.kind = Kind::loop, .operands = {0, 0, 0}, .mark = mark};
    require_place_for(mark);
    if (mark == Mark::unroll || (mark == Mark::vector && tokens_.peek().is("("))) {
      tokens_.expect("(");
      loop.operands[2] = parse_fixed("a mark's number");
      if (loop.operands[2].as_integer().value_or(1) < 1)
        throw InputError("a mark's number is at least 1");
      tokens_.expect(")");
    }
    tokens_.expect("for");
    const auto parse_bound = [&] {
      return mark >= Mark::parallel
                 ? parse_fixed(fmt::format("a bound of a {} loop", to_string(mark)))
                 : index_of(parse_arithmetic(tokens_));
    };
    const bool is_unknown =
        tokens_.peek().kind == Token::Kind::name && !scalars_.contains(tokens_.peek().text);
    if (tokens_.peek(1).text == "in" || (is_unknown && tokens_.peek(1).is("<=")))
      tokens_.fail(tokens_.peek(1), "write for i < end, or for begin <= i < end");
    if (!tokens_.peek(1).is("<")) {
      loop.operands[0] = parse_bound();
      tokens_.expect("<=");
    }
    loop.name = parse_new_name("a counter");
    tokens_.expect("<");
    loop.operands[1] = parse_bound();
    const size_t outer = declared_.size();
    declare(loop.name, {variable(loop.name)});
    around_.push_back(mark);
    loop.body = parse_block();
    around_.pop_back();
    forget_from(outer);
    check_mark(loop);
    return loop;
  }

  void require_place_for(Mark mark) const {
    if (mark < Mark::parallel) return;
    const bool continues = !around_.empty() && around_.back() == mark;
    if (mark == Mark::thread && !continues && (around_.empty() || around_.back() != Mark::block))
      throw InputError("a thread loop stands directly in a block loop");
    if (mark != Mark::thread && !continues && !around_.empty())
      throw InputError("a {} loop cannot stand inside another kind of loop, or an if",
                       to_string(mark));
  }

  Step parse_assignment() {
    Syntax target{.token = tokens_.expect(Token::Kind::name, "a statement, or '}'")};
    const bool is_flat = target.token.text == "flat" && tokens_.accept("(");
    if (is_flat || tokens_.accept("[")) {
      target.kind = is_flat ? Syntax::Kind::call : Syntax::Kind::index;
      tokens_.list_until(is_flat ? ")" : "]",
                         [&] { target.parts.push_back(parse_syntax(tokens_)); });
    }
    const Expr place = value_of(target);
    const std::string& name = is_flat ? place->name : target.token.text;
    if (is_access(place) ? !tensors_.at(name).is_mutable : !scalars_.at(name).is_mutable)
      throw InputError("'{}' cannot be assigned; only an output or a var can", name);
    std::optional<Op> op;
    for (const char* symbol : {"+", "-", "*", "/", "&", "|", "^"}) {
      if (!op && tokens_.accept(symbol)) op = find_infix(symbol)->op;
    }
    tokens_.expect("=");
    const Expr value = value_of(parse_syntax(tokens_), place->dtype);
    if (value->dtype != place->dtype || value->lanes != place->lanes) {
      throw InputError("'{}' holds {}, and is given {}{}", name, to_string(place->dtype),
                       to_string(value->dtype),
                       value->lanes == place->lanes ? "" : " with other lanes");
    }
    if (op == Op::sub && std::ranges::count(around_, Mark::vector) > 0)
      return {Kind::assign, {}, {place, place + -value}};  // Lanes can each keep a part of a sum.
    return {Kind::assign, {}, {place, op ? binary(*op, place, value) : value}};
  }

  bool is_fixed(const Expr& value) const {
    bool is_it = true;
    for_each_node(value, [&](const Expr& node) {
      is_it = is_it && (node->dtype == DType::i64 || node->dtype == DType::boolean) &&
              node->op < Op::dot4 && node->op != Op::load && node->op != Op::checked &&
              (node->op != Op::variable || fixed_.contains(node->name));
    });
    return is_it;
  }

  Expr parse_fixed(std::string_view what) {
    const Syntax syntax = parse_arithmetic(tokens_);
    const Expr value = index_of(syntax);
    if (!is_fixed(value))
      tokens_.fail(syntax.token, fmt::format("{} can depend only on sizes and tunables", what));
    return simplify(value, ranges_of(procedure_.tunables));
  }

  TensorType tensor_named(const Syntax& name) const {
    const auto found = tensors_.find(name.token.text);
    if (found != tensors_.end()) return found->second.type;
    tokens_.fail(name.token,
                 fmt::format(fmt::runtime(scalars_.contains(name.token.text)
                                              ? "'{}' is no tensor"
                                              : "'{}' is not defined; declare it with let or var"),
                             name.token.text));
  }

  Expr index_of(const Syntax& syntax, const Bindings& locals = {}) {
    return tokens_.blaming(syntax.token, [&] {
      Expr index = as_index(value_of(syntax, std::nullopt, locals));
      if (index->lanes > 1) throw InputError("this cannot be a vector");
      return index;
    });
  }

  Expr resolve(const Syntax& syntax, const Bindings& locals) {
    if (syntax.kind == Syntax::Kind::reduction || syntax.kind == Syntax::Kind::scan)
      throw InputError("within loops, write a reduction as a loop");
    const std::string& name = syntax.token.text;
    if (syntax.kind == Syntax::Kind::name && scalars_.contains(name))
      return scalars_.at(name).value;
    const TensorType type = tensor_named(syntax);
    if (syntax.parts.size() != type.shape.size())
      throw InputError("{} takes {} indices, not {}", to_text(type), type.shape.size(),
                       syntax.parts.size());
    std::vector<Expr> indices;
    for (const Syntax& part : syntax.parts) indices.push_back(index_of(part, locals));
    return load(name, type.dtype, std::move(indices));
  }

  Expr value_of(const Syntax& syntax, std::optional<DType> expected = {},
                const Bindings& locals = {}) {
    const Resolver call = [this](const Syntax& part, const Bindings& lets) {
      return elaborate_vector_call(part, {tokens_,
                                          [&](const Syntax& arg, std::optional<DType> type) {
                                            return value_of(arg, type, lets);
                                          },
                                          [&](const Syntax& arg) { return tensor_named(arg); }});
    };
    Expr value = elaborate(tokens_, syntax, std::bind_front(&ProcedureParser::resolve, this),
                           expected, locals, call);
    require_matching_lanes(value);
    return value;
  }

  Tokens& tokens_;
  const Kernel& kernel_;
  Procedure procedure_;
  std::set<std::string> fixed_;  ///< The sizes and the tunables.
  std::map<std::string, Scalar> scalars_;
  std::map<std::string, Array> tensors_;
  std::vector<std::string> declared_;  ///< In the blocks that are open.
  std::vector<Mark> around_;           ///< For each open loop and branch.
};

}  // namespace

Procedure parse_procedure(Tokens& tokens, const Kernel& kernel,
                          const std::set<std::string>& sizes) {
  return ProcedureParser(tokens, kernel, sizes).parse();
}

}  // namespace hone
