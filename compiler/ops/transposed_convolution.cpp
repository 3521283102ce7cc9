#include <utility>

#include "compiler/kernel/simplify.h"
#include "compiler/ops/convolution.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/shapes.h"

namespace hone::ops {
namespace {

/// A transposed convolution along one axis. Output place q * stride + phase gets only the taps
/// t * stride + phase, from the inputs q - t, so no product with an inserted zero is ever formed.
struct Phases {
  Expr taps;    ///< Of each phase.
  Expr full;    ///< The result's extent before cropping.
  Expr rounds;  ///< The values of q.
};

Phases phases_of(const Slide& slide, const Expr& extent) {
  const Expr taps = simplify((slide.span() + slide.stride - 1) / slide.stride);
  return {taps, (extent - 1) * slide.stride + slide.span(), extent + taps - 1};
}

/// Neighbouring phases of one axis that have the same number of taps.
struct PhaseRun {
  Expr first;
  Expr count;
  Expr taps;
};

/// A filter of 3 at a stride of 2 has one phase of two taps, and one of a single tap.
std::vector<PhaseRun> runs_of(const Slide& slide, const Expr& taps) {
  const int64_t span = simplify(slide.span()).as_integer().value_or(0);
  const int64_t longer = span > slide.stride && slide.dilation == 1 ? span % slide.stride : 0;
  if (longer == 0) return {{0, slide.stride, taps}};
  return {{0, longer, taps}, {longer, slide.stride - longer, simplify(taps - 1)}};
}

/// Sums the phases of a transposed convolution, in a stage for each combination of the axes' runs.
class PhaseSums {
 public:
  PhaseSums(KernelBuilder& k, const Operand& x, const Operand& w, const Window& window)
      : window_(window), w_(w), border_(3, 0), rounds_{x.shape()[0], w.shape()[0], w.shape()[2]} {
    std::vector<std::vector<PhaseRun>> combinations{{}};
    for (size_t d = 0; d < window.size(); ++d) {
      const Phases phases = phases_of(window[d], x.shape()[3 + d]);
      border_.emplace_back(phases.taps - 1);
      rounds_.push_back(phases.rounds);
      for (const std::vector<PhaseRun>& before : std::exchange(combinations, {})) {
        for (const PhaseRun& run : runs_of(window[d], phases.taps))
          combinations.emplace_back(before).push_back(run);
      }
    }
    const Operand source = padded(k, x, border_, border_, integer_constant(x.dtype(), 0));
    for (const std::vector<PhaseRun>& runs : combinations)
      sums_.emplace_back(runs, sum(k, source, runs));
  }

  /// `round` is [batch, group, out, q...].
  Expr operator()(const Index& round, const Index& phase) const {
    std::optional<Expr> value;
    for (const auto& [runs, stage] : sums_) {
      Index index = round;
      Expr reaches = integer_constant(DType::boolean, 1);
      for (size_t d = 0; d < runs.size(); ++d) {
        index.push_back(runs[d].count == 1 ? Expr(0) : phase[d] - runs[d].first);
        reaches = reaches & in_range(phase[d] - runs[d].first, runs[d].count);
      }
      value = value ? select(reaches, stage(index), *value) : stage(index);
    }
    return value.value();
  }

 private:
  /// A stage [batch, group, out, q..., phase...].
  Operand sum(KernelBuilder& k, const Operand& source, const std::vector<PhaseRun>& runs) const {
    const size_t rank = runs.size();
    Shape shape = rounds_;
    Shape inner{w_.shape()[1]};
    for (const PhaseRun& run : runs) {
      shape.push_back(run.count);
      inner.push_back(run.taps);
    }
    const std::string name = fmt::format("phases{}", sums_.size());
    return k.sum(name, shape, inner, [&](const Index& i, const Index& r) {
      Index pixel{i[0], i[1], r[0]};
      Index tap{i[1], r[0], i[2]};
      Expr is_tap = integer_constant(DType::boolean, 1);
      for (size_t d = 0; d < rank; ++d) {
        const Slide& slide = window_[d];
        const Expr offset = r[1 + d] * slide.stride + i[3 + rank + d] + runs[d].first;
        pixel.push_back(i[3 + d] + border_[3 + d] - r[1 + d]);
        tap.push_back(offset / slide.dilation);
        is_tap = is_tap & less(offset, slide.span()) & equal(offset % slide.dilation, 0);
      }
      const Expr product = widen(source(pixel)) * widen(w_(tap));
      return select(is_tap, product, like(product, 0));
    });
  }

  const Window& window_;
  Operand w_;
  Index border_;
  Shape rounds_;
  std::vector<std::pair<std::vector<PhaseRun>, Operand>> sums_;
};

}  // namespace

Kernel transposed_convolution(const TensorType& x, const TensorType& w, const Window& window,
                              int64_t groups, const std::optional<TensorType>& bias) {
  check_convolution(x, w, window, groups);
  const Expr in = per_group(
      common_extent("the channels of the input and the filter", x.shape[1], w.shape[0]), groups);
  const Expr& out = w.shape[1];
  KernelBuilder k("conv_transpose");
  const Operand image = k.input("x", {x.dtype, joined({x.shape[0], groups, in}, from(x.shape, 2))});
  const Operand weight = k.input("w", {w.dtype, joined({groups, in, out}, taps_of(window))});
  std::optional<Operand> offset;
  if (bias) offset = k.input("bias", expect_shape("the bias", *bias, {out * groups}));
  const PhaseSums phases(k, image, weight, window);

  Shape shape{x.shape[0], out * groups};
  for (size_t d = 0; d < window.size(); ++d) {
    shape.push_back(phases_of(window[d], x.shape[2 + d]).full - window[d].before - window[d].after);
  }
  return k.finish({k.map("y", shape, [&](const Index& i) {
    Index rounds{i[0], i[1] / out, i[1] % out};
    Index phase;
    Expr inside = integer_constant(DType::boolean, 1);
    for (size_t d = 0; d < window.size(); ++d) {
      const Expr position = i[2 + d] + window[d].before;
      rounds.push_back(position / window[d].stride);
      phase.push_back(position % window[d].stride);
      inside = inside & in_range(position, phases_of(window[d], x.shape[2 + d]).full);
    }
    const Expr sum = phases(rounds, phase);
    const Expr value = select(inside, sum, like(sum, 0));
    return cast(x.dtype, offset ? value + widen((*offset)({i[1]})) : value);
  })});
}

}  // namespace hone::ops
