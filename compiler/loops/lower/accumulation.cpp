#include "compiler/loops/lower/accumulation.h"

#include <algorithm>
#include <numeric>

#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/lower/expression_lowering.h"

namespace hone {
namespace {

/// Lowers a combiner's expressions, whose operands are values that are lowered already.
class CombinerLowering : public ExpressionLowering {
 public:
  CombinerLowering(const TupleCombiner& combiner, LoopBuilder& builder)
      : ExpressionLowering(builder, {}, {}, {}), combiner_(combiner) {}

  /// Expressions of the accumulators' own types, which are lowered to `values`.
  Tuple standing_for(const Tuple& values) {
    Tuple operands;
    for (size_t n = 0; n < values.size(); ++n) {
      const DType dtype = combiner_.accumulators[n].identity->dtype;
      operands.push_back(read("operands", dtype, 1, std::ssize(operands_)));
      operands_.push_back(values[n]);
    }
    return operands;
  }

 private:
  Expr lower_index(const Expr& index, const TilePoint&) override {
    return builder_.simplify(index);
  }

  std::vector<Expr> lower_read(const Expr& access, const Points&) override {
    return {operands_.at(access[0]->integer)};
  }

  const TupleCombiner& combiner_;
  Tuple operands_;
};

}  // namespace

int64_t accumulator_bytes(const Stage& stage) {
  int64_t bytes = 0;
  for (const Expr& term : terms_of(stage.value))
    bytes += std::max<int64_t>(byte_size(term->dtype), 4);
  return bytes;
}

std::string accumulator_buffer(const std::string& first, size_t n) {
  return n == 0 ? first : first + std::to_string(n);
}

Tuple Accumulation::identity(int lanes) const {
  Tuple values = identities_of(stage_);
  for (Expr& value : values)
    value =
        broadcast(is_half(value->dtype) ? float_constant(DType::f32, value->real) : value, lanes);
  return values;
}

Tuple Accumulation::new_registers(Tuple values) const {
  for (Expr& value : values) value = builder_.new_register(value);
  return values;
}

Tuple Accumulation::snapshot(Tuple registers) const {
  for (Expr& each : registers) each = builder_.snapshot(each);
  return registers;
}

void Accumulation::assign(const Tuple& registers, const Tuple& values) const {
  for (size_t n = 0; n < registers.size(); ++n) builder_.add({Assign{registers[n], values[n]}});
}

Tuple Accumulation::choose(const Expr& condition, Tuple a, const Tuple& b) const {
  if (const auto known = condition.as_integer()) return *known != 0 ? a : b;
  for (size_t n = 0; n < a.size(); ++n) {
    if (a[n] != b[n]) a[n] = math_.choose(builder_.bind(condition), a[n], b[n]);
  }
  return a;
}

Tuple Accumulation::merge(const Tuple& a, const Tuple& b) const {
  if (stage_.combiner != Combiner::tuple) return {math_.combine(stage_.combiner, a[0], b[0])};
  CombinerLowering lowering(stage_.tuple, builder_);
  const Tuple first = lowering.standing_for(a);
  Tuple merged = combine(stage_.tuple, first, lowering.standing_for(b));
  for (size_t n = 0; n < merged.size(); ++n) {
    const Expr value = lowering.value(merged[n], {});
    merged[n] = math_.spread(value, std::max({value->lanes, a[n]->lanes, b[n]->lanes}));
  }
  return merged;
}

Tuple Accumulation::merge_in_pairs(size_t begin, size_t end,
                                   const std::function<Tuple(size_t)>& at) const {
  if (end - begin == 1) return at(begin);
  const size_t middle = std::midpoint(end, begin);
  const Tuple first = merge_in_pairs(begin, middle, at);
  return merge(first, merge_in_pairs(middle, end, at));
}

Tuple Accumulation::merge_lanes(Tuple vectors) const {
  for (int half = vectors[0]->lanes / 2; half > 0; half /= 2) {
    const auto lanes_from = [&](int first) {
      std::vector<int> pattern(half);
      std::iota(pattern.begin(), pattern.end(), first);
      Tuple part = vectors;
      for (Expr& each : part) each = builder_.bind(shuffle_lanes(each, each, pattern));
      return part;
    };
    const Tuple low = lanes_from(0);
    vectors = merge(low, lanes_from(half));
  }
  return vectors;
}

Expr Accumulation::result(const Tuple& accumulated) const {
  if (stage_.combiner != Combiner::tuple) return accumulated[0];
  CombinerLowering lowering(stage_.tuple, builder_);
  return lowering.value(result_of(stage_.tuple, lowering.standing_for(accumulated)), {});
}

}  // namespace hone
