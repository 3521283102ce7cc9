#include "compiler/kernel/syntax/parse_kernel.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/syntax/elaborate.h"
#include "compiler/kernel/syntax/parse_combiner.h"
#include "compiler/kernel/syntax/parse_procedure.h"
#include "compiler/kernel/text.h"
#include "compiler/kernel/verify.h"

namespace hone {
namespace {

using Kind = Syntax::Kind;

bool has_axis(const std::vector<Axis>& axes, const std::string& name) {
  return std::ranges::find(axes, name, &Axis::name) != axes.end();
}

bool is_tuple_reduction(const Syntax& syntax) {
  return syntax.kind == Kind::reduction && parse_combiner(syntax.token.text) == Combiner::tuple;
}

class KernelParser {
 public:
  explicit KernelParser(Tokens& tokens) : tokens_(tokens) {}

  ParsedKernel parse() {
    tokens_.expect("kernel");
    const Token& name = tokens_.expect(Token::Kind::name, "the kernel's name");
    kernel_.name = name.text;
    parse_signature();
    if (!is_at_loops()) {
      for (tokens_.expect("{"); !tokens_.accept("}");) parse_stage();
    }
    for (const Output& output : outputs_) {
      if (is_at_loops() && !is_defined(output.name.text)) {
        stage_name_ = &output.name;
        add_stage(zeros_stage(output.name.text, output.type, sizes_));
      }
      if (kernel_.find_stage(output.name.text) == nullptr) {
        tokens_.fail(output.name,
                     fmt::format("no stage defines the output '{}'", output.name.text));
      }
      kernel_.outputs.push_back(output.name.text);
    }
    tokens_.blaming(name, [&] { verify(kernel_); });
    if (is_at_loops()) {
      tokens_.next();
      kernel_.procedure = parse_procedure(tokens_, kernel_, sizes_);
    }
    return {std::move(kernel_), std::move(stage_tokens_)};
  }

 private:
  struct Output {
    Token name;
    TensorType type;
  };

  bool is_at_loops() const { return tokens_.peek().text == "loops" && tokens_.peek(1).is("{"); }

  void parse_signature() {
    if (tokens_.accept("<")) {
      tokens_.list_until(">",
                         [&] { sizes_.insert(tokens_.expect(Token::Kind::name, "a size").text); });
    }
    tokens_.expect("(");
    tokens_.list_until(")", [&] {
      const bool is_constant = tokens_.accept("const");
      const Token& name = parse_new_tensor("an input's name");
      kernel_.inputs.push_back({name.text, parse_declared_type(), is_constant});
    });
    tokens_.expect("->");
    tokens_.expect("(");
    tokens_.list_until(")", [&] {
      const Token& name = parse_new_tensor("an output's name");
      outputs_.push_back({name, parse_declared_type()});
    });
  }

  TensorType parse_declared_type() {
    tokens_.expect(":");
    TensorType type = parse_tensor_type(tokens_);
    for (const Expr& extent : type.shape) sizes_.merge(variables_of(extent));
    return type;
  }

  bool is_defined(const std::string& tensor) const {
    return kernel_.find_input(tensor) != nullptr || kernel_.find_stage(tensor) != nullptr;
  }

  const Token& parse_new_tensor(std::string_view what) {
    const Token& name = tokens_.expect(Token::Kind::name, what);
    if (is_defined(name.text)) tokens_.fail(name, fmt::format("'{}' is defined twice", name.text));
    return name;
  }

  const TensorType* declared_type(const std::string& tensor) const {
    for (const Output& output : outputs_) {
      if (output.name.text == tensor) return &output.type;
    }
    return nullptr;
  }

  void parse_stage() {
    if (tokens_.peek().is("for") || tokens_.peek(1).is("for") ||
        (tokens_.peek().text == "var" && tokens_.peek(1).kind == Token::Kind::name))
      tokens_.fail(tokens_.peek(),
                   "for a kernel of statements, write the word loops before its '{'");
    stage_name_ = &parse_new_tensor("a stage such as y[i] = x[i], or '}'");
    const TensorType* declared = declared_type(stage_name_->text);
    axes_.clear();
    if (tokens_.accept("[")) tokens_.list_until("]", [&] { parse_axis(declared); });
    tokens_.expect("=");
    const Syntax body = parse_syntax(tokens_);
    const std::optional<DType> expected =
        declared != nullptr ? std::optional(declared->dtype) : std::nullopt;

    const bool is_scatter = tokens_.accept("then");
    Stage stage = is_scatter ? map_stage(body, expected) : stage_of(body, expected);
    if (is_scatter) add_scatter(stage, parse_syntax(tokens_));
    tokens_.accept(";");
    if (declared != nullptr && stage.type() != *declared) {
      tokens_.fail(*stage_name_,
                   fmt::format("'{}' is declared as {}, but defined as {}", stage_name_->text,
                               to_text(*declared), to_text(stage.type())));
    }
    stage.name = stage_name_->text;
    add_stage(std::move(stage));
  }

  Stage map_stage(const Syntax& body, std::optional<DType> expected) {
    return {.axes = axes_, .value = value_of(body, expected)};
  }

  Stage stage_of(const Syntax& body, std::optional<DType> expected) {
    if (is_tuple_reduction(body) && !has_positions(body)) return tuple_stage(body, expected);
    const bool combines = body.kind == Kind::reduction || body.kind == Kind::scan;
    return combines ? combining_stage(body, {}, expected) : map_stage(body, expected);
  }

  void add_stage(Stage stage) {
    stage_tokens_.emplace(stage.name, *stage_name_);
    kernel_.stages.push_back(std::move(stage));
  }

  void parse_axis(const TensorType* declared) {
    const Token& name = tokens_.expect(Token::Kind::name, "an axis");
    if (tokens_.accept("<")) {
      add_axis(name, extent_of(parse_arithmetic(tokens_)));
    } else if (declared == nullptr) {
      tokens_.fail(name, fmt::format("only an output's axes can omit their extents; write {} < ...",
                                     name.text));
    } else if (axes_.size() < declared->shape.size()) {
      add_axis(name, declared->shape[axes_.size()]);
    } else {
      tokens_.fail(name, fmt::format("this is one axis too many for {}", to_text(*declared)));
    }
  }

  void add_axis(const Token& name, const Expr& extent) {
    if (sizes_.contains(name.text) || has_axis(axes_, name.text)) {
      tokens_.fail(name, fmt::format("'{}' is already {}; give this axis another name", name.text,
                                     sizes_.contains(name.text) ? "a size" : "an axis"));
    }
    axes_.push_back({name.text, extent});
  }

  Expr extent_of(const Syntax& syntax) const {
    Expr extent = elaborate_extent(tokens_, syntax);
    for (const std::string& name : variables_of(extent)) {
      if (sizes_.contains(name)) continue;
      tokens_.fail(syntax.token,
                   has_axis(axes_, name)
                       ? fmt::format("an extent cannot depend on the axis '{}'; use select", name)
                       : fmt::format("'{}' is not a size of this kernel", name));
    }
    return extent;
  }

  /// Brings a reduction's ranges into scope, and returns them.
  std::vector<Axis> add_ranges(const Syntax& reduction) {
    const auto outer = std::ssize(axes_);
    for (const Syntax& part : reduction.parts) {
      if (part.kind == Kind::range) add_axis(part.token, extent_of(part.parts[0]));
    }
    return {axes_.begin() + outer, axes_.end()};
  }

  static bool has_positions(const Syntax& syntax) {
    return syntax.kind == Kind::reduction && syntax.parts.size() > 1 &&
           syntax.parts[1].kind == Kind::list;
  }

  /// A reduction or scan over all the axes in scope, still without a name.
  Stage combining_stage(const Syntax& syntax, Bindings locals, std::optional<DType> expected) {
    const std::string& name = syntax.token.text;
    const bool is_built_in = is_built_in_reduction(name);
    const std::optional<Combiner> combiner = is_built_in ? Combiner::tuple : parse_combiner(name);
    if (!combiner || combiner == Combiner::replace || has_positions(syntax)) {
      tokens_.fail(syntax.token,
                   "expected sum, prod, min, max, argmin, argmax, variance or reduce; a scatter "
                   "comes after 'then'");
    }
    if (combiner == Combiner::tuple && syntax.kind == Kind::scan)
      tokens_.fail(syntax.token, "only sum, prod, min and max can scan");
    if (is_tuple_reduction(syntax))
      tokens_.fail(syntax.token, "reduce must be a whole stage, with its combiner after it");
    Stage stage{.axes = axes_, .kind = Stage::Kind::reduce, .combiner = *combiner};
    if (syntax.kind == Kind::scan) {
      const Token& axis = syntax.parts[1].token;
      if (!has_axis(axes_, axis.text)) tokens_.fail(axis, "a scan runs along an axis of its stage");
      stage.kind = Stage::Kind::scan;
      stage.scan_axis = std::ranges::find(axes_, axis.text, &Axis::name) - axes_.begin();
    }
    stage.inner_axes = add_ranges(syntax);
    for (const Axis& axis : stage.inner_axes) locals.erase(axis.name);
    const bool gives_position = is_built_in && name != "variance";
    stage.value = value_of(syntax.parts[0], gives_position ? std::nullopt : expected, locals);
    axes_ = stage.axes;
    if (!is_built_in) return stage;
    return tokens_.blaming(syntax.token, [&] { return built_in_reduction(name, stage); });
  }

  /// Goes on to read the combiner that follows `syntax`.
  Stage tuple_stage(const Syntax& syntax, std::optional<DType> expected) {
    Stage stage{.axes = axes_};
    stage.inner_axes = add_ranges(syntax);
    const Syntax* body = syntax.parts.data();
    Bindings lets;
    for (; body->kind == Kind::let; body = &body->parts.back()) {
      for (const Syntax& let : std::span(body->parts).first(body->parts.size() - 1))
        lets.insert_or_assign(let.token.text, value_of(let.parts[0], std::nullopt, lets));
    }
    Tuple terms;
    for (const Syntax& term :
         body->kind == Kind::tuple ? std::span(body->parts) : std::span(body, 1))
      terms.push_back(value_of(term, std::nullopt, lets));
    return with_tuple(stage, parse_tuple_combiner(tokens_, terms, expected), terms);
  }

  void add_scatter(Stage& stage, const Syntax& syntax) {
    const std::optional<Combiner> combiner = parse_combiner(syntax.token.text);
    if (!combiner || combiner == Combiner::tuple || !has_positions(syntax)) {
      tokens_.fail(syntax.token, "expected a scatter such as sum(u[r] at [p[r]] for r < k)");
    }
    axes_.clear();
    stage.kind = Stage::Kind::scatter;
    stage.combiner = *combiner;
    stage.inner_axes = add_ranges(syntax);
    stage.update = value_of(syntax.parts[0], stage.value->dtype);
    stage.positions = indices_of(syntax.parts[1], stage.type(), {});
    // The two sets of axes have separate scopes in the text, but one in a `Stage`.
    Bindings apart;
    for (Axis& axis : stage.inner_axes) {
      if (!has_axis(stage.axes, axis.name)) continue;
      std::string name = axis.name;
      while (has_axis(stage.axes, name) || has_axis(stage.inner_axes, name) ||
             sizes_.contains(name))
        name += '_';
      apart.emplace(std::exchange(axis.name, name), variable(name));
    }
    stage.update = substitute(stage.update, apart);
    for (Expr& position : stage.positions) position = substitute(position, apart);
  }

  /// Makes a stage of a nested reduction or scan, over the axes that it uses, and loads that.
  Expr hoist(const Syntax& syntax, const Bindings& locals) {
    Stage stage = combining_stage(syntax, locals, std::nullopt);
    if (stage.kind == Stage::Kind::reduce) {
      const std::set<std::string> used = variables_of(stage.value);
      std::erase_if(stage.axes, [&](const Axis& axis) { return !used.contains(axis.name); });
    }
    stage.name = fmt::format("{}_{}", stage_name_->text, syntax.token.text);
    while (is_defined(stage.name) || declared_type(stage.name) != nullptr) stage.name += '_';
    Expr element = load(stage.name, stage.value->dtype, variables_for(stage.axes));
    add_stage(std::move(stage));
    return element;
  }

  std::vector<Expr> indices_of(const Syntax& syntax, const TensorType& type,
                               const Bindings& locals) {
    if (syntax.parts.size() != type.shape.size()) {
      tokens_.fail(syntax.token, fmt::format("{} takes {} indices, not {}", to_text(type),
                                             type.shape.size(), syntax.parts.size()));
    }
    std::vector<Expr> indices;
    for (const Syntax& part : syntax.parts) {
      indices.push_back(value_of(part, DType::i64, locals));
      if (indices.back()->dtype != DType::i64) {
        tokens_.fail(part.token, "an index must be i64; convert it with i64(...)");
      }
    }
    return indices;
  }

  Expr resolve(const Syntax& syntax, const Bindings& locals) {
    if (syntax.kind == Kind::reduction || syntax.kind == Kind::scan) return hoist(syntax, locals);
    const std::string& name = syntax.token.text;
    if (syntax.kind == Kind::name && (sizes_.contains(name) || has_axis(axes_, name))) {
      return variable(name);
    }
    if (!is_defined(name)) {
      throw InputError("'{}' is no {}input or earlier stage", name,
                       syntax.kind == Kind::name ? "axis, size, " : "");
    }
    const TensorType type = kernel_.type_of(name);
    return load(name, type.dtype, indices_of(syntax, type, locals));
  }

  Expr value_of(const Syntax& syntax, std::optional<DType> expected, const Bindings& locals = {}) {
    return elaborate(
        tokens_, syntax,
        [this](const Syntax& part, const Bindings& lets) { return resolve(part, lets); }, expected,
        locals);
  }

  Tokens& tokens_;
  Kernel kernel_;
  std::vector<Output> outputs_;
  std::set<std::string> sizes_;
  std::map<std::string, Token> stage_tokens_;
  const Token* stage_name_ = nullptr;  ///< Of the stage being parsed.
  std::vector<Axis> axes_;             ///< In scope.
};

}  // namespace

ParsedKernel parse_kernel(Tokens& tokens) { return KernelParser(tokens).parse(); }

Kernel parse_kernel(std::string_view text, std::string_view file) {
  Tokens tokens(text, file);
  Kernel kernel = parse_kernel(tokens).kernel;
  tokens.expect(Token::Kind::end, "nothing after the kernel");
  return kernel;
}

}  // namespace hone
