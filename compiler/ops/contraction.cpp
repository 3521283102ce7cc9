#include "compiler/ops/contraction.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <string>

#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

/// An einsum's axis: a letter's code, or -n for the nth axis from the end of the ellipsis.
using Label = int;
using Labels = std::vector<Label>;

constexpr std::string_view ellipsis = "...";

/// The ellipsis, if there is one, stands for `hidden` axes.
Labels labels_of(std::string_view term, int hidden) {
  Labels labels;
  while (!term.empty()) {
    if (term.starts_with(ellipsis)) {
      for (int n = hidden; n > 0; --n) labels.push_back(-n);
      term.remove_prefix(ellipsis.size());
    } else if (std::isalpha(static_cast<unsigned char>(term.front())) != 0) {
      labels.push_back(term.front());
      term.remove_prefix(1);
    } else {
      throw InputError("the equation has a stray '{}'", term.front());
    }
  }
  return labels;
}

std::vector<Labels> operand_labels(std::string_view terms,
                                   const std::vector<TensorType>& operands) {
  if (static_cast<size_t>(std::ranges::count(terms, ',')) + 1 != operands.size()) {
    throw InputError("the equation does not have {} operands", operands.size());
  }
  std::vector<Labels> all;
  for (const TensorType& operand : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const int hidden =
        static_cast<int>(operand.shape.size()) - static_cast<int>(labels_of(term, 0).size());
    all.push_back(labels_of(term, hidden));
    require_rank(fmt::format("the operand \"{}\"", term), operand, all.back().size());
  }
  return all;
}

struct Equation {
  std::vector<Labels> operands;
  std::map<Label, Expr> extents;
  Labels kept;

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const Label label : labels) shape.push_back(extents.at(label));
    return shape;
  }
};

Equation parse_equation(std::string text, const std::vector<TensorType>& operands) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  Equation equation{operand_labels(std::string_view(text).substr(0, arrow), operands)};
  std::map<Label, int> uses;
  for (size_t n = 0; n < operands.size(); ++n) {
    for (size_t d = 0; d < operands[n].shape.size(); ++d) {
      const Label label = equation.operands[n][d];
      Expr& extent = equation.extents.try_emplace(label, 1).first->second;
      extent = broadcast_shapes({extent}, {operands[n].shape[d]})[0];
      ++uses[label];
    }
  }
  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) equation.kept.push_back(label);
    }
  } else {
    const int hidden = uses.empty() ? 0 : -uses.begin()->first;
    equation.kept = labels_of(std::string_view(text).substr(arrow + 2), hidden);
  }
  for (const Label label : equation.kept) {
    if (uses.erase(label) == 0) throw InputError("the result of \"{}\" has a stray axis", text);
  }
  return equation;
}

struct Factor {
  Operand tensor;
  Labels labels;
};

bool has(const Labels& labels, Label label) { return std::ranges::count(labels, label) != 0; }

/// The labels of factors `a` and `b` that the result or another factor needs.
Labels labels_left_by(const Equation& equation, const std::vector<Factor>& factors, size_t a,
                      size_t b) {
  Labels left;
  for (const size_t own : {a, b}) {
    for (const Label label : factors[own].labels) {
      bool is_needed = has(equation.kept, label);
      for (size_t n = 0; n < factors.size(); ++n)
        is_needed |= n != a && n != b && has(factors[n].labels, label);
      if (is_needed && !has(left, label)) left.push_back(label);
    }
  }
  return left;
}

/// The two factors whose product is smallest.
std::pair<size_t, size_t> cheapest_pair(const Equation& equation,
                                        const std::vector<Factor>& factors) {
  constexpr int64_t symbolic_extent = 64;
  std::map<double, std::pair<size_t, size_t>> by_size;
  for (size_t b = 1; b < factors.size(); ++b) {
    for (size_t a = 0; a < b; ++a) {
      double size = 1;
      for (const Expr& extent : equation.shape_of(labels_left_by(equation, factors, a, b)))
        size *= static_cast<double>(extent.as_integer().value_or(symbolic_extent));
      by_size.try_emplace(size, a, b);
    }
  }
  return by_size.begin()->second;
}

/// The product of `factors`, summed over their labels that are not `kept`.
Factor contract(KernelBuilder& k, const std::string& name, const Equation& equation,
                const std::vector<Factor>& factors, const Labels& kept) {
  Labels summed;
  for (const auto& entry : equation.extents) {
    const auto uses_it = [&](const Factor& factor) { return has(factor.labels, entry.first); };
    if (!has(kept, entry.first) && std::ranges::any_of(factors, uses_it))
      summed.push_back(entry.first);
  }
  const auto product = [&](const Index& i, const Index& r) {
    std::map<Label, Expr> axes;
    for (size_t d = 0; d < i.size(); ++d) axes[kept[d]] = i[d];
    for (size_t d = 0; d < r.size(); ++d) axes[summed[d]] = r[d];
    Expr value;
    for (const Factor& factor : factors) {
      Index index;
      for (const Label label : factor.labels) index.push_back(axes.at(label));
      const Expr element = widen(factor.tensor.broadcast(index, equation.shape_of(factor.labels)));
      value = &factor == factors.data() ? element : value * element;
    }
    return value;
  };
  return {k.sum(name, equation.shape_of(kept), equation.shape_of(summed), product), kept};
}

}  // namespace

Kernel matmul(const TensorType& a, const TensorType& b) {
  require_rank_at_least("the first operand", a, 1);
  require_rank_at_least("the second operand", b, 1);
  const bool has_rows = a.shape.size() > 1;
  const bool has_columns = b.shape.size() > 1;
  const size_t a_inner = a.shape.size() - 1;
  const size_t b_inner = has_columns ? b.shape.size() - 2 : 0;
  const Expr depth = common_extent("the inner extents", a.shape[a_inner], b.shape[b_inner]);
  const Shape batch =
      broadcast_shapes(part(a.shape, 0, has_rows ? a_inner - 1 : 0), part(b.shape, 0, b_inner));
  const Shape a_shape = has_rows ? joined(batch, {a.shape[a_inner - 1], depth}) : Shape{depth};
  const Shape b_shape = has_columns ? joined(batch, {depth, b.shape.back()}) : Shape{depth};
  Shape shape = batch;
  if (has_rows) shape.push_back(a.shape[a_inner - 1]);
  if (has_columns) shape.push_back(b.shape.back());

  KernelBuilder k("matmul");
  const Operand left = k.broadcast_input("a", {a.dtype, with(a.shape, a_inner, depth)}, a_shape);
  const Operand right = k.broadcast_input("b", {b.dtype, with(b.shape, b_inner, depth)}, b_shape);
  const Operand sum = k.sum("acc", shape, {depth}, [&](const Index& i, const Index& r) {
    const Index outer = part(i, 0, batch.size());
    return widen(left.broadcast(has_rows ? joined(outer, {i[batch.size()], r[0]}) : r, a_shape)) *
           widen(right.broadcast(has_columns ? joined(outer, {r[0], i.back()}) : r, b_shape));
  });
  return k.finish({k.converted(sum, a.dtype)});
}

Kernel dense(const TensorType& x, const TensorType& w, const std::optional<TensorType>& bias) {
  require_rank_at_least("the input", x, 1);
  require_rank("the weights", w, 2);
  const size_t last = x.shape.size() - 1;
  const Expr depth = common_extent("the inner extents", x.shape[last], w.shape[1]);
  const Shape shape = with(x.shape, last, w.shape[0]);
  KernelBuilder k("dense");
  const Operand in = k.input("x", {x.dtype, with(x.shape, last, depth)});
  const Operand weight = k.input("w", {w.dtype, {w.shape[0], depth}});
  const Operand sum = k.sum("acc", shape, {depth}, [&](const Index& i, const Index& r) {
    return widen(in(with(i, last, r[0]))) * widen(weight({i[last], r[0]}));
  });
  if (!bias) return k.finish({k.converted(sum, x.dtype)});
  const Operand offset = k.input("bias", expect_shape("the bias", *bias, {w.shape[0]}));
  return k.finish({k.map("y", shape, [&](const Index& i) {
    return cast(x.dtype, sum(i) + widen(offset({i[last]})));
  })});
}

Kernel gemm(const TensorType& a, const TensorType& b, const Gemm& options) {
  require_rank("A", a, 2);
  require_rank("B", b, 2);
  const auto turn = [](bool transposed, const Index& pair) {
    return transposed ? Index{pair[1], pair[0]} : pair;
  };
  const Shape a_shape = turn(options.transpose_a, a.shape);
  const Shape b_shape = turn(options.transpose_b, b.shape);
  const Expr depth = common_extent("the inner extents", a_shape[1], b_shape[0]);
  const Shape shape{a_shape[0], b_shape[1]};
  KernelBuilder k("gemm");
  const Operand left = k.input("a", {a.dtype, turn(options.transpose_a, {shape[0], depth})});
  const Operand right = k.input("b", {b.dtype, turn(options.transpose_b, {depth, shape[1]})});
  const Operand sum = k.sum("acc", shape, {depth}, [&](const Index& i, const Index& r) {
    return widen(left(turn(options.transpose_a, {i[0], r[0]}))) *
           widen(right(turn(options.transpose_b, {r[0], i[1]})));
  });
  if (options.alpha == 1 && !options.c) return k.finish({k.converted(sum, a.dtype)});

  std::optional<Operand> c;
  if (options.c) c = k.broadcast_input("c", *options.c, shape);
  const bool scales_integers = !is_float(a.dtype) && (options.alpha != 1 || options.beta != 1);
  const auto scaled = [&](const Expr& value, double factor) {
    const Expr wide = scales_integers ? cast(DType::f64, value) : widen(value);
    return factor == 1 ? wide : wide * factor;
  };
  return k.finish({k.map("y", shape, [&](const Index& i) {
    const Expr product = scaled(sum(i), options.alpha);
    if (!c || options.beta == 0) return cast(a.dtype, product);
    return cast(a.dtype, product + scaled(c->broadcast(i, shape), options.beta));
  })});
}

Kernel einsum(std::string_view equation, const std::vector<TensorType>& operands) {
  const Equation parsed = parse_equation(std::string(equation), operands);
  KernelBuilder k("einsum");
  std::vector<Factor> factors;
  for (size_t n = 0; n < operands.size(); ++n) {
    const Labels& labels = parsed.operands[n];
    factors.push_back(
        {k.broadcast_input(fmt::format("x{}", n), operands[n], parsed.shape_of(labels)), labels});
  }
  // One loop nest over all the factors would take the product of every extent.
  while (factors.size() > 2) {
    const auto [a, b] = cheapest_pair(parsed, factors);
    const Labels kept = labels_left_by(parsed, factors, a, b);
    factors[a] =
        contract(k, fmt::format("part{}", factors.size()), parsed, {factors[a], factors[b]}, kept);
    factors.erase(factors.begin() + static_cast<ptrdiff_t>(b));
  }
  return k.finish(
      {k.converted(contract(k, "acc", parsed, factors, parsed.kept).tensor, operands[0].dtype)});
}

}  // namespace hone::ops
