#include <limits>
#include <utility>

#include "compiler/kernel/simplify.h"
#include "compiler/schedule/edit_kernel.h"
#include "compiler/schedule/rewrites/winograd/tiled_convolution.h"
#include "compiler/schedule/rewrites/winograd/winograd.h"

// Winograd's algorithm mixes all the pixels of a tile and all the taps of a filter, so a result's
// error is in proportion to the norm of its whole tile times that of its filter. A direct sum's is
// in proportion to its own terms. The guard passes only data for which the two are alike. Every
// test is written so that a NaN fails it.
namespace hone {
namespace {

/// A tile's norm may be this many times that of each of its windows. Uniform data gives 2 to 2.5,
/// and pretrained ResNets on photographs up to 5.5. The largest errors are near 1e-5 of a tile's
/// norm, so they stay under 1e-4 of a window's.
constexpr double most_tile_to_window = 8;
/// Outliers can lie in all the windows of a tile, and meet a small weight in one. So its average
/// pixel may be only this many times the centre of each window. The ResNets stay under 4.
constexpr double most_pixel_to_centre = 64;
/// Within this factor of 1, neither a square nor a transformed product leaves the range of `f32`.
constexpr double widest_magnitude = 1e15;
/// A filter's largest weight is an outlier if fewer than a quarter are within this factor of it. In
/// the ResNets, two thirds or more are.
constexpr double most_weight_to_usual = 256;
/// Weights that are whole multiples of so large a share of the largest give exact direct sums of
/// small integers, which a comparison or a cast may rely on.
constexpr double coarse_step = 1.0 / 2048;

Expr real(double value) { return float_constant(DType::f32, value); }
Expr count_if(const Expr& condition) { return select(condition, real(1), real(0)); }
Expr is_fraction(const Expr& value) { return not_equal(unary(Op::round, value), value); }

/// The greatest power of two that is no greater than a positive value.
Expr power_of_two_below(const Expr& value) {
  const Expr normal = maximum(value, real(std::numeric_limits<float>::min()));
  const Expr exponent_bits = integer_constant(DType::u32, 0x7f800000);
  return bitcast(DType::f32, bitcast(DType::u32, normal) & exponent_bits);
}

class GuardBuilder {
 public:
  GuardBuilder(Kernel kernel, const TiledConvolution& conv)
      : guard_(std::move(kernel)), conv_(conv) {}

  Kernel build() && {
    guard_.name += "_guard";
    guard_.stages.resize(conv_.stage);
    guard_.stages.push_back(conv_.padded);

    const Expr magnitude = unary(Op::abs, conv_.weights);
    const Expr peak = over_filter("peak", Combiner::max, magnitude);
    const Expr scale =
        element_of(add({"scale", conv_.grouped({conv_.k}), real(1) / power_of_two_below(peak)}));
    // What a channel can add to the filter that heeds it most. Even one that none heeds must not
    // overflow in the transform.
    const Expr gain =
        reduce("gain", conv_.grouped({conv_.c}), Combiner::max,
               maximum(magnitude * scale, real(1 / widest_magnitude)), {conv_.k, conv_.r, conv_.s});
    const Expr filters_suit = reduce("filters_suit", {}, Combiner::min,
                                     cast(DType::i32, filter_suits(peak, magnitude * scale, gain)),
                                     conv_.grouped({conv_.k}));

    const Expr energy = energy_of(gain);
    // Trying every column as a tile's first reads whole vectors, which costs less than gathering.
    const Axis starts{conv_.w.name,
                      simplify(maximum((conv_.columns.extent - 1) * conv_.step + 1, 0))};
    const Expr suits = tile_suits(energy) | not_equal(variable(starts.name) % conv_.step, 0);
    const Expr passes = reduce("passes", {}, Combiner::min, cast(DType::i32, suits) & filters_suit,
                               conv_.batched({conv_.rows, starts}));
    guard_.outputs = {passes->name};
    return std::move(guard_);
  }

 private:
  const Stage& add(Stage stage) {
    stage.name = fresh_name(guard_, stage.name);
    return guard_.stages.emplace_back(std::move(stage));
  }

  Expr reduce(const std::string& name, const std::vector<Axis>& axes, Combiner combiner,
              const Expr& value, const std::vector<Axis>& inner_axes) {
    return element_of(add({name, axes, value, Stage::Kind::reduce, combiner, inner_axes}));
  }

  /// The squared norm of each pixel of the padded image.
  Expr energy_of(const Expr& gain) {
    std::vector<Axis> pixels = conv_.padded.axes;
    pixels.pop_back();
    const auto sum_squares = [&](const std::vector<Axis>& axes, const Expr& element) {
      const Expr heeded = element * gain;
      return reduce("energy", axes, Combiner::sum, heeded * heeded, {conv_.c});
    };
    const std::optional<UnpaddedImage> image = unpadded_image(guard_, conv_);
    if (!image) return sum_squares(pixels, element_of(conv_.padded));
    // Padding the sums in place of the image lets the one long pass read aligned vectors.
    const Expr sum = substitute(sum_squares(image->pixels, image->element), image->position);
    const auto with_sum = [&](const Expr& node) { return node->op == Op::load ? sum : node; };
    return element_of(add({"padded_energy", pixels, rewrite(conv_.padded.value, with_sum)}));
  }

  Expr over_filter(const std::string& name, Combiner combiner, const Expr& value) {
    return reduce(name, conv_.grouped({conv_.k}), combiner, value, {conv_.c, conv_.r, conv_.s});
  }

  /// Whether a filter heeds its whole window about equally, and has no exact sums to spoil.
  /// `relative` is a weight's magnitude, scaled so that the filter's largest is from 1 to 2.
  Expr filter_suits(const Expr& peak, const Expr& relative, const Expr& gain) {
    const double taps = conv_.window() * conv_.window();
    const Expr weights = cast(DType::f32, conv_.c.extent) * real(taps);
    const Expr zeros =
        over_filter("zeros", Combiner::sum, count_if(equal(relative, real(0))) * gain);
    const Expr usual = over_filter("usual", Combiner::sum,
                                   count_if(less(real(1 / most_weight_to_usual), relative)));
    const Expr fine = over_filter(
        "fine", Combiner::sum,
        count_if(is_fraction(conv_.weights) & is_fraction(relative * real(1 / coarse_step))));
    // A few zeros come by chance. A channel's worth, or a tap's, is a design.
    const Expr is_dense = less(zeros, minimum(real(taps / 2), weights * real(0.5 / taps)));
    return equal(peak, real(0)) | (less(peak, real(widest_magnitude)) & is_dense &
                                   less(weights, usual * real(4)) & less(real(0), fine));
  }

  /// Whether each result of a tile has its share of the tile's `energy`, which is a pixel's squared
  /// norm. The variable of `w` is the tile's first column.
  Expr tile_suits(const Expr& energy) const {
    const Expr h = variable(conv_.h.name);
    const Expr w = variable(conv_.w.name);
    const auto square = [&](int top, int left, int side) {
      std::optional<Expr> total;
      for (int j = left; j < left + side; ++j) {
        std::optional<Expr> column;
        for (int i = top; i < top + side; ++i) {
          const Expr pixel = substitute(energy, {{h->name, h * conv_.step + i}, {w->name, w + j}});
          column = column ? *column + pixel : pixel;
        }
        total = total ? *total + column.value() : column;
      }
      return total.value();
    };
    const Expr whole = square(0, 0, conv_.size);
    const Expr least_window = whole * real(1 / (most_tile_to_window * most_tile_to_window)) +
                              real(1 / (widest_magnitude * widest_magnitude));
    const Expr least_centre =
        whole * real(1 / (most_pixel_to_centre * most_pixel_to_centre * conv_.size * conv_.size));
    Expr suits = less(whole, real(widest_magnitude * widest_magnitude));
    for (int i = 0; i < conv_.tile; ++i) {
      for (int j = 0; j < conv_.tile; ++j) {
        const int top = i * conv_.stride;
        const int left = j * conv_.stride;
        const int half = conv_.window() / 2;
        const Expr exists = less(h * conv_.tile + i, conv_.h.extent) &
                            less(w + left, conv_.w.extent * conv_.stride);
        const Expr has_share = less(least_window, square(top, left, conv_.window())) &
                               less(least_centre, square(top + half, left + half, 1));
        suits = suits & (has_share | ~exists);
      }
    }
    return suits;
  }

  Kernel guard_;
  const TiledConvolution& conv_;
};

}  // namespace

std::optional<Kernel> winograd_guard(const Kernel& kernel, int tile) {
  const std::optional<TiledConvolution> conv = tile_convolution(kernel, tile);
  if (!conv) return std::nullopt;
  return GuardBuilder(kernel, *conv).build();
}

}  // namespace hone
