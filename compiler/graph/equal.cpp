#include "compiler/graph/equal.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/graph/rename.h"
#include "compiler/graph/text.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/procedure.h"
#include "compiler/kernel/text.h"
#include "runtime/base/error.h"
#include "runtime/base/hash.h"

namespace hone {
namespace {

/// A part of a program with the names taken out. Equal terms are stored once, so comparing two is
/// comparing their numbers, however they were shared.
struct Term {
  std::string label;
  std::vector<std::pair<std::string, size_t>> parts;  ///< Each a step of a path, and a term.

  auto operator<=>(const Term&) const = default;
};

class Terms {
 public:
  size_t add(Term term) {
    const auto [entry, is_new] = numbers_.emplace(std::move(term), terms_.size());
    if (is_new) terms_.push_back(&entry->first);
    return entry->second;
  }

  std::optional<Difference> compare(size_t left, size_t right, std::string path) const {
    while (left != right) {
      const Term& a = *terms_[left];
      const Term& b = *terms_[right];
      if (a.label != b.label) return Difference{path, a.label, b.label};
      const auto [x, y] = std::ranges::mismatch(a.parts, b.parts);
      const std::string left_step = x == a.parts.end() ? "nothing more" : x->first;
      const std::string right_step = y == b.parts.end() ? "nothing more" : y->first;
      if (left_step != right_step) return Difference{path, left_step, right_step};
      path += "." + left_step;
      left = x->second;
      right = y->second;
    }
    return std::nullopt;
  }

 private:
  std::map<Term, size_t> numbers_;
  std::vector<const Term*> terms_;
};

struct Labeller {
  std::string operator()(const Constant& constant) const {
    const std::span<const char> bytes = constant.tensor.elements<const char>();
    return "constant with the hash " + to_string(content_hash({bytes.data(), bytes.size()}));
  }
  std::string operator()(const KernelCall& /*call*/) const { return "kernel call"; }
  std::string operator()(const Reshape& /*reshape*/) const { return "reshape"; }
  std::string operator()(const BindSize& bind) const { return "size " + bind.size; }
  std::string operator()(const Require& require) const {
    return fmt::format("require {}: {}", to_text(require.condition), require.message);
  }
  std::string operator()(const If& /*choice*/) const { return "if"; }
  std::string operator()(const Repeat& loop) const {
    return fmt::format("loop of {}{} turns that carries {} values",
                       loop.is_conditional ? "at most " : "", to_text(loop.turns), loop.carried);
  }
  std::string operator()(const Call& call) const { return "call of " + call.function; }
  std::string operator()(const Closure& closure) const { return "closure of " + closure.function; }
  std::string operator()(const CallClosure& /*call*/) const { return "call of a closure"; }
  std::string operator()(const HostCall& call) const {
    return fmt::format("host call {} '{}'", call.fills_results ? "filled by" : "to", call.name);
  }
  std::string operator()(const Sort& sort) const {
    return fmt::format("sort, axis={}, descending={}", sort.axis, sort.descending);
  }
  std::string operator()(const NonMaxSuppression& suppression) const {
    return fmt::format("suppression, centered={}", suppression.centered);
  }
};

/// Turns one function into a term.
class TermBuilder {
 public:
  explicit TermBuilder(Terms& terms) : terms_(terms) {}

  size_t term_of(const Function& function, const Renaming& functions) {
    Substitution neutral{.functions = functions};
    for (const std::string& size : sizes_of(function)) {
      neutral.sizes.emplace(size, variable(fmt::format("size{}", neutral.sizes.size())));
    }
    const Function renamed = substitute(function, neutral);
    return term_of(renamed.body, with_parameters({"function"}, renamed.parameters));
  }

 private:
  static void add_part(Term& term, std::string_view list, size_t index, size_t part) {
    term.parts.emplace_back(fmt::format("{}[{}]", list, index), part);
  }

  /// Those of loops are numbered on from the function's.
  Term with_parameters(Term term, const std::vector<Value>& parameters) {
    for (size_t i = 0; i < parameters.size(); ++i) {
      values_[parameters[i].name] = terms_.add(
          {fmt::format("parameter {}: {}", total_parameters_++, type_text(parameters[i]))});
      add_part(term, "parameters", i, values_[parameters[i].name]);
    }
    return term;
  }

  size_t term_of(const Block& block, Term term) {
    size_t steps = 0;
    for (const Node& node : block.nodes) {
      Term operation = term_of(node);
      if (!is_pure(node)) {
        // Running such a node twice is not running it once, so its place is part of it.
        operation.label += fmt::format(" (step {})", total_steps_++);
        add_part(term, "steps", steps++, terms_.add(operation));
      }
      for (size_t i = 0; i < node.results.size(); ++i) {
        Term result = operation;
        if (node.results.size() > 1) result.label += fmt::format(", result {}", i);
        values_[node.results[i].name] = terms_.add(std::move(result));
      }
    }
    for (size_t i = 0; i < block.results.size(); ++i)
      add_part(term, "results", i, values_.at(block.results[i]));
    return terms_.add(std::move(term));
  }

  Term term_of(const Node& node) {
    Term term{std::visit(Labeller(), node.operation)};
    for (size_t i = 0; i < node.args.size(); ++i)
      add_part(term, "args", i, values_.at(node.args[i]));
    if (const auto* call = std::get_if<KernelCall>(&node.operation)) {
      term.parts.emplace_back("kernel", term_of(call->kernel));
    } else if (const auto* choice = std::get_if<If>(&node.operation)) {
      term.parts.emplace_back("then", term_of(choice->then_branch, {"branch"}));
      term.parts.emplace_back("else", term_of(choice->else_branch, {"branch"}));
    } else if (const auto* loop = std::get_if<Repeat>(&node.operation)) {
      term.parts.emplace_back("body",
                              term_of(loop->body, with_parameters({"body"}, loop->parameters)));
    }
    for (size_t i = 0; i < node.results.size(); ++i)
      add_part(term, "types", i, terms_.add({type_text(node.results[i])}));
    return term;
  }

  size_t term_of(const Kernel& original) {
    const CanonicalKernel canonical = canonicalize(original);
    const Kernel& kernel = canonical.kernel;
    Term term{"kernel"};
    for (size_t i = 0; i < kernel.stages.size(); ++i)
      add_part(term, "stages", i, terms_.add({to_text(kernel.stages[i])}));
    if (kernel.procedure)
      term.parts.emplace_back("loops", terms_.add({to_text(*kernel.procedure)}));
    for (size_t i = 0; i < kernel.inputs.size(); ++i) {
      add_part(term, "inputs", i,
               terms_.add({kernel.inputs[i].is_constant ? "constant" : "not constant"}));
    }
    for (size_t i = 0; i < kernel.outputs.size(); ++i)
      add_part(term, "outputs", i, terms_.add({kernel.outputs[i]}));
    for (size_t i = 0; i < canonical.original_sizes.size(); ++i) {
      add_part(term, "sizes", i, terms_.add({canonical.original_sizes[i]}));
    }
    return terms_.add(std::move(term));
  }

  Terms& terms_;
  std::map<std::string, size_t> values_;
  int total_steps_ = 0;
  int total_parameters_ = 0;
};

using Functions = std::vector<const Function*>;

/// Functions stand for each other by their place in the lists, which settles recursion.
std::optional<Difference> compare(const Functions& left, const Functions& right) {
  const auto numbering = [](const Functions& functions) {
    Renaming names;
    for (const Function* function : functions)
      names.emplace(function->name, fmt::format("function {}", names.size()));
    return names;
  };
  const Renaming left_names = numbering(left);
  const Renaming right_names = numbering(right);
  Terms terms;
  for (size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
    const size_t a = TermBuilder(terms).term_of(*left[i], left_names);
    const size_t b = TermBuilder(terms).term_of(*right[i], right_names);
    if (auto difference = terms.compare(a, b, left[i]->name)) return difference;
  }
  if (left.size() == right.size()) return std::nullopt;
  return Difference{"functions", std::to_string(left.size()), std::to_string(right.size())};
}

Functions main_first(const Program& program) {
  Functions functions;
  if (find_function(program, "main") != nullptr) functions = functions_reached(program, "main");
  for (const Function& function : program.functions) {
    if (std::ranges::count(functions, &function) == 0) functions.push_back(&function);
  }
  return functions;
}

}  // namespace

std::optional<Difference> first_difference(const Program& left, const Program& right) {
  return compare(main_first(left), main_first(right));
}

std::optional<Difference> first_difference(const Program& left, const std::string& left_function,
                                           const Program& right,
                                           const std::string& right_function) {
  return compare(functions_reached(left, left_function), functions_reached(right, right_function));
}

}  // namespace hone
