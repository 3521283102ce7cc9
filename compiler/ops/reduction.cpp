#include "compiler/ops/reduction.h"

#include <array>

#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

constexpr auto reduction_names =
    std::to_array({"sum", "prod", "min", "max", "mean", "l1", "l2", "sum_square", "log_sum",
                   "log_sum_exp", "variance"});

Expr as_real(const Expr& x) { return is_float(x->dtype) ? x : cast(DType::f64, x); }

/// What `reduction` does to an element before combining it.
Expr term_of(Reduction reduction, const Expr& x) {
  if (reduction == Reduction::l1) return abs(x);
  if (reduction == Reduction::sum_square) return square(x);
  // A root or a logarithm fits where the sum of integers does not.
  if (reduction == Reduction::l2) return square(as_real(x));
  return reduction == Reduction::log_sum ? as_real(x) : x;
}

Combiner combiner_of(Reduction reduction) {
  if (reduction == Reduction::prod) return Combiner::prod;
  if (reduction == Reduction::min) return Combiner::min;
  return reduction == Reduction::max ? Combiner::max : Combiner::sum;
}

/// Shifts by the greatest element, so that `exp` cannot overflow.
Operand log_sum_exp(KernelBuilder& k, const Operand& x, const Rows& rows) {
  const auto value = [&](const Index& i) { return as_real(widen(x(i))); };
  const Operand peak = rows.reduce(k, "peak", Combiner::max, value);
  const Operand shift = k.map("shift", rows.outer(), [&](const Index& row) {
    return select(is_finite(peak(row)), peak(row), like(peak(row), 0));
  });
  const Operand total = rows.reduce(k, "total", Combiner::sum, [&](const Index& i) {
    return exp(value(i) - shift(rows.row_of(i)));
  });
  return k.map("y", rows.outer(),
               [&](const Index& row) { return cast(x.dtype(), log(total(row)) + shift(row)); });
}

Operand variance(KernelBuilder& k, const Operand& x, const Rows& rows) {
  return k.reduce("y", rows.outer(), variance_combiner(x.dtype()), rows.inner(),
                  [&](const Index& row, const Index& r) {
                    return variance_terms(x(rows.element(row, r)),
                                          x(rows.element(row, Index(r.size(), 0))));
                  });
}

/// No type holds a sum of 64-bit integers, so each is divided by their count first.
Operand mean_of_long_integers(KernelBuilder& k, const Operand& x, const Rows& rows) {
  const Expr count = rows.length(x.dtype());
  const Operand shares =
      rows.reduce(k, "shares", Combiner::sum, [&](const Index& i) { return x(i) / count; });
  const Operand rests =
      rows.reduce(k, "rests", Combiner::sum, [&](const Index& i) { return x(i) % count; });
  return k.map("y", rows.outer(), [&](const Index& row) {
    const Expr below = shares(row) + rests(row) / count;
    const Expr zero = like(below, 0);
    return below + cast(x.dtype(), less(below, zero) & not_equal(rests(row) % count, zero));
  });
}

Operand scan_along(KernelBuilder& k, const Operand& x, size_t axis, const ScanOptions& options) {
  const auto mirrored = [&](const Index& i) {
    return options.reverse ? with(i, axis, x.shape()[axis] - 1 - i[axis]) : i;
  };
  const Operand running = k.scan(
      fmt::format("running{}", axis), x.shape(), options.combiner, axis, [&](const Index& i) {
        if (!options.exclusive) return x(mirrored(i));
        return select(less(0, i[axis]), x(mirrored(with(i, axis, i[axis] - 1))),
                      identity_of(options.combiner, x.dtype()));
      });
  if (!options.reverse) return running;
  return k.map(fmt::format("mirrored{}", axis), x.shape(),
               [&](const Index& i) { return running(mirrored(i)); });
}

}  // namespace

Kernel reduce(Reduction reduction, const TensorType& x, const Rows& rows) {
  KernelBuilder k(reduction_names.at(static_cast<size_t>(reduction)));
  const Operand in = k.input("x", x);
  if (reduction == Reduction::log_sum_exp) return k.finish({log_sum_exp(k, in, rows)});
  if (reduction == Reduction::variance) return k.finish({variance(k, in, rows)});
  if (reduction == Reduction::mean && is_integer(x.dtype) && byte_size(x.dtype) == 8)
    return k.finish({mean_of_long_integers(k, in, rows)});
  const Operand total = rows.reduce(k, "total", combiner_of(reduction), [&](const Index& i) {
    return reduction == Reduction::mean ? widen_for_mean(in(i)) : term_of(reduction, widen(in(i)));
  });
  const auto finish_with = [&](const std::function<Expr(const Expr&)>& last_step) {
    return k.finish({k.map("y", rows.outer(), [&](const Index& row) {
      return cast(x.dtype, last_step(total(row)));
    })});
  };
  switch (reduction) {
    case Reduction::mean:
      return finish_with([&](const Expr& sum) { return divide(sum, rows.length(sum->dtype)); });
    case Reduction::l2:
      return finish_with([](const Expr& sum) { return sqrt(sum); });
    case Reduction::log_sum:
      return finish_with([](const Expr& sum) { return log(sum); });
    default:
      return k.finish({k.converted(total, x.dtype)});
  }
}

Kernel arg_reduce(const Ranking& ranking, const TensorType& x, const Rows& rows) {
  const Expr count = element_count(rows.inner());
  if (count == 0) throw InputError("an empty row has no best element");
  KernelBuilder k(ranking.best == Combiner::max ? "argmax" : "argmin");
  const Operand in = k.input("x", x);
  return k.finish({k.reduce("y", rows.outer(), best_place_combiner(ranking, x.dtype, count),
                            rows.inner(), [&](const Index& row, const Index& r) {
                              return best_place_terms(in(rows.element(row, r)),
                                                      flatten_index(r, rows.inner()), count);
                            })});
}

Kernel collapse_sum(const TensorType& x, const Shape& shape) {
  if (shape.size() > x.shape.size()) {
    throw InputError("cannot sum {} down to {}", describe(x.shape), describe(shape));
  }
  const size_t dropped = x.shape.size() - shape.size();
  Shape source = x.shape;
  std::vector<size_t> axes = axes_from(0, dropped);
  for (size_t d = dropped; d < source.size(); ++d) {
    if (shape[d - dropped] == 1) {
      axes.push_back(d);
    } else {
      source[d] = common_extent("the kept extents", shape[d - dropped], source[d]);
    }
  }
  const Rows rows(source, axes, true);
  KernelBuilder k("collapse_sum");
  const Operand in = k.input("x", {x.dtype, source});
  return k.finish(
      {k.sum("y", from(rows.outer(), dropped), rows.inner(), [&](const Index& i, const Index& r) {
        return in(rows.element(joined(Index(dropped, 0), i), r));
      })});
}

Kernel cumulative(const TensorType& x, const Expr& axis, const ScanOptions& options) {
  require_rank_at_least("the input", x, 1);
  KernelBuilder k("cumulative");
  const Operand in = k.input("x", x);
  if (const auto known = axis.as_integer()) {
    return k.finish({scan_along(k, in, normalize_axis(*known, in.rank()), options)});
  }
  // An axis that is given at run time picks one of the scans along every axis.
  std::vector<Operand> scans;
  for (size_t d = 0; d < in.rank(); ++d) scans.push_back(scan_along(k, in, d, options));
  const std::vector<Expr> is_chosen = axis_flags({axis}, in.rank());
  return k.finish({k.map("y", x.shape, [&](const Index& i) {
    Expr value = in(i);
    for (size_t d = 0; d < in.rank(); ++d) value = select(is_chosen[d], scans[d](i), value);
    return value;
  })});
}

}  // namespace hone::ops
