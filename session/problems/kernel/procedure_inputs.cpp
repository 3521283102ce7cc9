#include "session/problems/kernel/procedure_inputs.h"

#include <algorithm>
#include <set>

#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/procedure.h"
#include "compiler/kernel/simplify.h"

namespace hone {
namespace {

/// The inputs that a value follows, each with the most by which it may be less than their elements.
using Sources = std::map<std::string, int64_t>;

class Analysis {
 public:
  explicit Analysis(const Kernel& kernel) : kernel_(kernel) {}

  std::map<std::string, IndexUse> run() && {
    std::vector<int64_t> first;
    for (const Tunable& tunable : kernel_.procedure.value().tunables)
      first.push_back(tunable.values[0]);
    for_each_step(with_values(kernel_.procedure.value(), first),
                  [&](const Step& step) { visit(step); });
    return std::move(uses_);
  }

 private:
  void visit(const Step& step) {
    for (const Expr& operand : step.operands)
      for_each_node(operand, [&](const Expr& node) { visit(node); });
    if (step.kind == Step::Kind::array) arrays_[step.name] = step.operands;
    if (step.kind == Step::Kind::let || step.kind == Step::Kind::var)
      scalars_[step.name] = sources_of(step.operands[0]);
    if (step.kind == Step::Kind::assign && step.operands[0]->op == Op::variable)
      scalars_[step.operands[0]->name].merge(sources_of(step.operands[1]));
    if (step.kind != Step::Kind::loop) return;
    Sources ends = sources_of(step.operands[1]);
    for (auto& [input, slack] : ends) slack = 1;  // The counter stops short of the end.
    for (const auto& [input, slack] : sources_of(step.operands[0])) {
      if (!ends.emplace(input, 0).second) uses_[input].is_sorted = true;
    }
    scalars_[step.name] = std::move(ends);
  }

  void visit(const Expr& node) {
    if (node->op == Op::checked) note_index(node[0], node[1]);
    if (!is_access(node)) return;
    const bool is_local =
        kernel_.find_input(node->name) == nullptr && kernel_.find_stage(node->name) == nullptr;
    const Shape shape = is_local ? arrays_.at(node->name) : kernel_.type_of(node->name).shape;
    if (node->op != Op::load) return note_index(node[0], element_count(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) note_index(node[axis], shape[axis]);
  }

  /// Of a sum such as `4 * column + j + 1`, it minds the factor and the constant.
  void note_index(const Expr& index, const Expr& extent) {
    const Polynomial sum(index);
    const std::optional<int64_t> size = simplify(extent).as_integer();
    if (!size) return;
    for (const Polynomial::Term& term : sum.terms()) {
      const int64_t room =
          (*size - std::max<int64_t>(sum.constant(), 0)) / std::max<int64_t>(term.coefficient, 1);
      for (const auto& [input, slack] : sources_of(Polynomial(term).to_expr())) {
        std::optional<int64_t>& greatest = uses_[input].greatest;
        greatest = std::min(greatest.value_or(INT64_MAX), room - 1 + slack);
      }
    }
  }

  Sources sources_of(const Expr& expr) {
    if (!is_integer(expr->dtype) || is_unwieldy(expr)) return {};
    if (expr->op == Op::variable) return scalars_[expr->name];
    if (is_access(expr))
      return kernel_.find_input(expr->name) != nullptr ? Sources{{expr->name, 0}} : Sources();
    Sources all;
    for (const Expr& arg : expr->args) all.merge(sources_of(arg));
    return all;
  }

  const Kernel& kernel_;
  std::map<std::string, Sources> scalars_;
  std::map<std::string, Shape> arrays_;
  std::map<std::string, IndexUse> uses_;
};

}  // namespace

std::map<std::string, IndexUse> index_uses(const Kernel& kernel) { return Analysis(kernel).run(); }

}  // namespace hone
