#include "tests/compiler/random/winograd_cases.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/backends/space.h"
#include "compiler/kernel/text.h"

namespace hone {
namespace {

constexpr int images = 2;
constexpr int side = 11;
constexpr int channels = 32;
constexpr int filters = 4;

/// Of a pixel in the images, or of a weight in the filters.
struct Position {
  int outer, row, column, channel;

  bool is(const Position& other) const {
    return outer == other.outer && row == other.row && column == other.column &&
           channel == other.channel;
  }
};

/// Gives an element from its position and a normal number.
using Pattern = std::function<double(const Position&, double)>;

double normal(const Position& /*position*/, double value) { return value; }

Pattern one(const Position& position, double odd) {
  return [=](const Position& at, double value) { return at.is(position) ? odd : value; };
}

Pattern corner(double odd) {
  return
      [=](const Position& at, double value) { return at.row < 6 && at.column < 7 ? odd : value; };
}

Pattern times(double factor) {
  return [=](const Position&, double value) { return value * factor; };
}

Pattern channel_times(double factor) {
  return [=](const Position& at, double value) { return at.channel == 3 ? value * factor : value; };
}

double whole(const Position& /*position*/, double value) { return std::round(3 * value); }

struct Case {
  const char* name;
  Pattern image;
  Pattern weights = normal;
  bool is_fast = false;
  double tolerance = 3e-6;  ///< As a share of the sum of the magnitudes of a result's terms.
};

std::vector<Case> cases() {
  return {
      {"normal", normal, normal, true},
      {"after a Relu", [](const Position&, double v) { return std::max(v - 0.25, 0.0); }, normal,
       true},
      {"images of unlike scales",
       [](const Position& at, double v) { return at.outer == 0 ? 1e6 * v : v; }, normal, true},
      {"a large channel with small weights", channel_times(1e6), channel_times(1e-6), true},
      {"NaN", one({1, 4, 5, 3}, NAN)},
      {"infinity in the last pixel", one({1, side - 1, side - 1, channels - 1}, INFINITY)},
      {"an outlier", one({0, 5, 6, 3}, 1e8)},
      {"a mild outlier", one({1, 3, 3, 3}, 2000)},
      {"no data", corner(-9999)},
      {"zeros", corner(0)},
      {"an outlier that a large channel hides",
       [](const Position& at, double v) {
         return at.is({0, 4, 4, 5}) ? 1e5 : channel_times(1e6)(at, v);
       },
       channel_times(1e-6)},
      {"a channel that one filter ignores",
       [](const Position& at, double v) {
         return at.is({0, 4, 4, 5}) ? 1e5 : channel_times(1e6)(at, v);
       },
       [](const Position& at, double v) { return at.outer == 1 && at.channel == 3 ? 0 : v; }},
      {"huge pixels", times(3e37), times(1e-3)},
      {"huge weights", times(1e-3), times(3e37)},
      {"an outlier among the weights", normal, one({2, 0, 0, 3}, 1e8)},
      {"NaN among the weights", normal, one({2, 1, 2, 3}, NAN)},
      {"infinity among the weights", normal, one({2, 1, 1, 3}, INFINITY)},
      {"small integers", whole, whole, false, 0},
      {"a box filter", whole, [](const Position&, double) { return 0.0625; }, false, 0},
  };
}

Tensor tensor_of(int outer, int extent, const Pattern& pattern) {
  std::mt19937 random(outer);
  std::normal_distribution<double> draw;
  const Tensor tensor(DType::f32, {outer, extent, extent, channels});
  for (int i = 0; i < tensor.element_count(); ++i) {
    const int pixel = i / channels;
    const Position position{pixel / extent / extent, pixel / extent % extent, pixel % extent,
                            i % channels};
    tensor.set_float(i, pattern(position, draw(random)));
  }
  return tensor;
}

int results_along(const WinogradShape& shape) { return (side - 1) / shape.stride + 1; }

Kernel convolution(const WinogradShape& shape) {
  return parse_kernel(fmt::format(
      R"(kernel k(x: f32[{0}, {1}, {1}, {2}], const w: f32[{3}, {4}, {4}, {2}]) -> (y: f32[{0}, {5}, {5}, {3}]) {{
        pad[n < {0}, h < {1} + 2 * {6}, v < {1} + 2 * {6}, c < {2}] =
            select({6} <= h & h < {1} + {6} & {6} <= v & v < {1} + {6}, x[n, h - {6}, v - {6}, c], 0.0)
        y[n, h, v, o] = sum(pad[n, h * {7} + r, v * {7} + s, c] * w[o, r, s, c] for r < {4}, s < {4}, c < {2}) }})",
      images, side, channels, filters, shape.window, results_along(shape), shape.window / 2,
      shape.stride));
}

/// The sum of one result's terms, and that of their magnitudes.
std::pair<double, double> sums_at(const WinogradShape& shape, const float* x, const float* w,
                                  const Position& result) {
  double sum = 0;
  double magnitudes = 0;
  for (int tap = 0; tap < shape.window * shape.window; ++tap) {
    const int row = result.row * shape.stride + tap / shape.window - shape.window / 2;
    const int column = result.column * shape.stride + tap % shape.window - shape.window / 2;
    const bool is_inside = row >= 0 && row < side && column >= 0 && column < side;
    for (int c = 0; c < channels; ++c) {
      const double pixel =
          is_inside ? x[((result.outer * side + row) * side + column) * channels + c] : 0;
      const double term =
          pixel * w[(result.channel * shape.window * shape.window + tap) * channels + c];
      sum += term;
      magnitudes += std::abs(term);
    }
  }
  return {sum, magnitudes};
}

testing::AssertionResult is_exact(const WinogradShape& shape, const std::vector<Tensor>& inputs,
                                  const Tensor& y, double tolerance) {
  const int extent = results_along(shape);
  for (int i = 0; i < y.element_count(); ++i) {
    const int pixel = i / filters;
    const auto [sum, magnitudes] =
        sums_at(shape, inputs[0].elements<float>().data(), inputs[1].elements<float>().data(),
                {pixel / extent / extent, pixel / extent % extent, pixel % extent, i % filters});
    const double value = y.get_float(i);
    const bool agrees = std::isfinite(sum) ? std::abs(value - sum) <= tolerance * magnitudes
                                           : value == sum || (std::isnan(value) && std::isnan(sum));
    if (!agrees)
      return testing::AssertionFailure() << "y[" << i << "] is " << value << ", not " << sum;
  }
  return testing::AssertionSuccess();
}

Schedule winograd_schedule(const Kernel& kernel, const Target& target, int tile) {
  const Space space(kernel, target);
  for (const Point& point : space.best_points()) {
    Schedule schedule = space.schedule_at(point);
    if (std::ranges::count(schedule.rewrites, fmt::format("winograd_{}", tile)) > 0)
      return schedule;
  }
  throw Error("the space has no such shape");
}

}  // namespace

void check_winograd(const WinogradShape& shape, const Target& target,
                    const std::function<Computation(const Kernel&, const Schedule&)>& compile) {
  const Kernel kernel = convolution(shape);
  const Schedule schedule = winograd_schedule(kernel, target, shape.tile);
  SCOPED_TRACE(to_text(schedule));
  const Computation guarded = compile(kernel, schedule);
  const Computation direct =
      compile(kernel, default_schedule(kernel, target, {.accuracy = Accuracy::reorders}));
  for (const Case& each : cases()) {
    SCOPED_TRACE(each.name);
    const std::vector inputs{tensor_of(images, side, each.image),
                             tensor_of(filters, shape.window, each.weights)};
    const Tensor y = guarded(inputs)[0];
    EXPECT_TRUE(is_exact(shape, inputs, y, each.tolerance));
    // The two algorithms round differently.
    EXPECT_FALSE(each.is_fast && std::ranges::equal(y.bytes(), direct(inputs)[0].bytes()));
  }
}

}  // namespace hone
