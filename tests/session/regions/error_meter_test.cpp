#include "session/regions/error_meter.h"

#include <gtest/gtest.h>

#include <cmath>

#include "runtime/base/error.h"

namespace hone {
namespace {

using Tensors = ErrorMeter::Tensors;

Tensor floats(const std::vector<double>& values) {
  const Tensor tensor(DType::f32, {std::ssize(values)});
  for (int64_t i = 0; i < std::ssize(values); ++i) tensor.set_float(i, values[i]);
  return tensor;
}

Tensors unchanged(const Tensors& inputs) { return inputs; }

double error_between(const std::vector<double>& actual, const std::vector<double>& expected) {
  return ErrorMeter({{floats(expected)}}, unchanged).error_of([&](const Tensors&) {
    return Tensors{floats(actual)};
  });
}

TEST(ErrorMeter, TakesTheWorstOutputOfTheWorstSample) {
  const ErrorMeter meter({{floats({300, 400}), floats({30, 40})}, {floats({6, 8}), floats({3, 4})}},
                         unchanged);
  const auto off_by_one = [](const Tensors& inputs) {
    Tensors outputs;
    for (const Tensor& each : inputs)
      outputs.push_back(floats({each.get_float(0) + 1, each.get_float(1)}));
    return outputs;
  };
  EXPECT_DOUBLE_EQ(meter.error_of(off_by_one), 0.2);
  EXPECT_EQ(meter.error_of(unchanged), 0);
}

TEST(ErrorMeter, WhatIsNotFiniteMustMatch) {
  EXPECT_DOUBLE_EQ(error_between({NAN, -INFINITY, 5}, {NAN, -INFINITY, 4}), 0.25);
  EXPECT_EQ(error_between({INFINITY, 1}, {1e5, 1}), INFINITY);
  EXPECT_EQ(error_between({0, 1}, {NAN, 1}), INFINITY);
  EXPECT_EQ(error_between({1e-9}, {0}), INFINITY);
  EXPECT_EQ(error_between({1}, {1, 1}), INFINITY);
}

TEST(ErrorMeter, CountsTheLabelsThatChangeButNeedsFloatsBesideThem) {
  const auto labels = [](int64_t last) {
    const Tensor tensor(DType::i64, {4});
    for (int64_t i = 0; i < 4; ++i) tensor.set_integer(i, i == 3 ? last : 500);
    return tensor;
  };
  const ErrorMeter meter({{floats({1}), labels(500)}}, unchanged);
  EXPECT_EQ(meter.error_of([&](const Tensors&) { return Tensors{floats({1}), labels(501)}; }), 0.5);
  EXPECT_THROW(ErrorMeter({{labels(500)}}, unchanged), InputError);
}

TEST(ErrorMeter, MoreElementsNeedLessMargin) {
  const Tensors eight{floats(std::vector(8, 1.0))};
  EXPECT_DOUBLE_EQ(ErrorMeter({eight}, unchanged).margin(), 1.6);
  EXPECT_DOUBLE_EQ(ErrorMeter({eight, eight, eight, eight}, unchanged).margin(), 1.35);
}

}  // namespace
}  // namespace hone
