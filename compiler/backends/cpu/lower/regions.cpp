#include "compiler/backends/cpu/lower/regions.h"

#include <algorithm>

#include "compiler/kernel/polynomial.h"

namespace hone {
namespace {

/// The values of a + factor * b, where a and b run over their spans independently.
Span add_scaled(const Span& a, const Span& b, int64_t factor) {
  const int64_t size = std::abs(factor);
  const Expr first = factor > 0 ? b.begin : b.begin + b.extent - 1;
  Span sum{a.begin + first * factor, a.extent + (b.extent - 1) * size,
           a.capacity + (b.capacity - 1) * size};
  for (const int64_t x : a.sizes) {
    for (const int64_t y : b.sizes) sum.sizes.push_back(x + (y - 1) * size);
  }
  return sum;
}

/// Finds the spans of the indices in one nest. An index that it cannot follow has none.
class IndexSpans {
 public:
  IndexSpans(const Nest& nest, const Region& region, const LoopBuilder& builder)
      : nest_(nest), region_(region), builder_(builder) {}

  std::optional<Span> span_of(const Expr& index) const {
    const Polynomial sum(index);
    Span total{sum.constant(), 1, 1, {1}};
    for (const Polynomial::Term& term : sum.terms()) {
      const std::optional<Span> part =
          span_of_product(Polynomial(Polynomial::Term{term.atoms, 1}).to_expr());
      if (!part) return std::nullopt;
      total = add_scaled(total, *part, term.coefficient);
    }
    return total;
  }

 private:
  std::optional<Span> span_of_product(const Expr& product) const {
    if (!is_data_free(product)) return std::nullopt;
    const auto is_axis = [&](const std::string& name) { return nest_.find_axis(name).has_value(); };
    if (std::ranges::none_of(variables_of(product), is_axis)) return Span{product, 1, 1, {1}};
    if (product->op == Op::variable) {
      const Span& span = region_[nest_.find_axis(product->name).value()];
      return span.capacity == 0 ? std::nullopt : std::optional(span);
    }
    const int64_t divisor = product->op == Op::div ? product[1].as_integer().value_or(0) : 0;
    const std::optional<Span> dividend = divisor > 0 ? span_of(product[0]) : std::nullopt;
    return dividend ? std::optional(divide(*dividend, divisor)) : std::nullopt;
  }

  Span divide(const Span& span, int64_t divisor) const {
    const Expr begin = span.begin / divisor;
    if (builder_.simplify(span.begin % divisor) != 0) {
      return {begin, (span.begin + span.extent - 1) / divisor - begin + 1,
              steps_in(span.capacity - 1, divisor) + 1};
    }
    Span result{begin, steps_in(span.extent, divisor), steps_in(span.capacity, divisor),
                span.sizes};
    for (int64_t& size : result.sizes) size = ceil_div(size, divisor);
    return result;
  }

  const Nest& nest_;
  const Region& region_;
  const LoopBuilder& builder_;
};

/// The smallest span that holds both, when their ends are a constant distance apart.
std::optional<Span> unite(const Span& a, const Span& b, const LoopBuilder& builder) {
  const auto shift = builder.simplify(b.begin - a.begin).as_integer();
  const auto growth = builder.simplify(b.extent - a.extent).as_integer();
  if (!shift || !growth) return std::nullopt;
  const int64_t before = std::max<int64_t>(-*shift, 0);
  const int64_t added = before + std::max<int64_t>(*shift + *growth, 0);
  Span result{builder.simplify(a.begin - before), builder.simplify(a.extent + added),
              simplify(a.capacity + added), a.sizes};
  for (int64_t& size : result.sizes) size += added;
  return result;
}

/// What the readers of one dimension of a tensor ask for.
struct Demand {
  std::optional<Span> span;  ///< None for the whole dimension.
  bool in_bounds = true;
};

using Demands = std::map<std::string, std::vector<Demand>>;

void add_demands(const Structure& structure, const Nest& nest, const Region& region,
                 const LoopBuilder& builder, Demands& demands) {
  const IndexSpans spans(nest, region, builder);
  const std::vector<Axis> axes = nest.axes();
  for (const Expr& access : nest.loads()) {
    const std::optional<size_t> producer = structure.find_producer(access->name);
    if (!producer) continue;
    const auto [entry, is_first] = demands.try_emplace(access->name, access->args.size());
    for (size_t d = 0; d < access->args.size(); ++d) {
      Demand& demand = entry->second[d];
      std::optional<Span> span = spans.span_of(access[d]);
      if (!is_first)
        span = span && demand.span ? unite(*demand.span, *span, builder) : std::nullopt;
      const Expr& extent = structure.nests[*producer].stage.axes[d].extent;
      demand = {span, demand.in_bounds && is_always_in_bounds(access[d], extent, axes)};
    }
  }
}

Span satisfy(const Demand& demand, const Expr& extent, LoopBuilder& builder) {
  if (!demand.span) return whole_span(extent);
  const Span& span = *demand.span;
  if (demand.in_bounds && builder.bounds(builder.simplify(span.extent)).low >= 0)
    return settle(span, builder);
  const Expr begin = maximum(span.begin, 0);
  const Expr end = minimum(span.begin + span.extent, extent);
  return settle({begin, maximum(end - begin, 0), maximum(minimum(span.capacity, extent), 0)},
                builder);
}

}  // namespace

void ShortReductions::apply_to(const Nest& nest, Region& region) const {
  if (stages.contains(nest.stage.name)) region.back() = span;
}

std::optional<Span> span_of(const Expr& index, const Nest& nest, const Region& region,
                            const LoopBuilder& builder) {
  return IndexSpans(nest, region, builder).span_of(index);
}

std::map<size_t, Region> regions_at(const Structure& structure, const Plan& plan,
                                    const NestLocation& location, const Region& host,
                                    const ShortReductions& shortened, LoopBuilder& builder) {
  std::map<size_t, Region> placed;
  if (!location.host || std::ranges::count(plan, location, &NestPlan::location) == 0) return placed;
  Demands demands;
  add_demands(structure, structure.nests[*location.host], host, builder, demands);
  for (size_t index = *location.host; index-- > 0;) {
    const Nest& nest = structure.nests[index];
    const auto asked = demands.find(nest.tensor);
    if (asked == demands.end() || !runs_within(plan, index, location)) continue;
    Region region = whole_region(nest.axes());
    shortened.apply_to(nest, region);
    for (size_t d = 0; d < nest.stage.axes.size(); ++d) {
      region[d] = satisfy(asked->second[d], nest.stage.axes[d].extent, builder);
    }
    add_demands(structure, nest, region, builder, demands);
    if (plan[index].location == location) placed.emplace(index, std::move(region));
  }
  return placed;
}

}  // namespace hone
