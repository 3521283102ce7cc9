#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "runtime/devices/cpu/routines.h"

namespace hone {
namespace {

enum class Pattern : uint8_t { any_bits, few_values, rising, constant };

Tensor tensor_of(DType dtype, const std::vector<int64_t>& shape, Pattern pattern) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::vector<double> few{0, -0.0, 1, -1, infinity, -infinity, NAN, -NAN};
  std::mt19937_64 random(1);
  Tensor tensor(dtype, shape);
  for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(random());
  for (int64_t i = 0; pattern != Pattern::any_bits && i < tensor.element_count(); ++i) {
    const int64_t whole = pattern == Pattern::rising     ? i / 8
                          : pattern == Pattern::constant ? 2
                                                         : static_cast<int64_t>(random() % 8);
    if (!is_float(dtype)) {
      tensor.set_integer(i, whole - 4);
    } else {
      tensor.set_float(i, pattern == Pattern::few_values ? few[whole] : static_cast<double>(whole));
    }
  }
  return tensor;
}

bool is_below(const Tensor& x, int64_t a, int64_t b) {
  if (is_float(x.dtype()))
    return std::isnan(x.get_float(b)) ? !std::isnan(x.get_float(a))
                                      : x.get_float(a) < x.get_float(b);
  if (is_signed(x.dtype())) return x.get_integer(a) < x.get_integer(b);
  return static_cast<uint64_t>(x.get_integer(a)) < static_cast<uint64_t>(x.get_integer(b));
}

/// Along the middle of three axes.
void expect_as_a_stable_sort(const Tensor& x, int64_t kept, bool descending, ThreadPool& pool) {
  const int64_t extent = x.shape()[1];
  const int64_t stride = x.shape()[2];
  const int64_t width = byte_size(x.dtype());
  const Tensor values(x.dtype(), {x.shape()[0], kept, stride});
  const Tensor positions(DType::i64, values.shape());
  sort_along(x, 1, descending, values, positions, pool);
  for (int64_t line = 0; line < x.shape()[0] * stride; ++line) {
    const auto at = [&](int64_t length, int64_t i) {
      return (line / stride * length + i) * stride + line % stride;
    };
    std::vector<int64_t> order(extent);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
      return is_below(x, at(extent, descending ? b : a), at(extent, descending ? a : b));
    });
    for (int64_t i = 0; i < kept; ++i) {
      ASSERT_EQ(positions.get_integer(at(kept, i)), order[i]) << kept << " of " << extent;
      ASSERT_TRUE(std::ranges::equal(values.bytes().subspan(at(kept, i) * width, width),
                                     x.bytes().subspan(at(extent, order[i]) * width, width)));
    }
  }
}

TEST(Sort, OrdersEveryTypeAsAStableSortDoes) {
  ThreadPool pool(1);
  for (const DType dtype :
       {DType::i8, DType::u8, DType::i16, DType::u16, DType::i32, DType::u32, DType::i64,
        DType::u64, DType::f16, DType::bf16, DType::f32, DType::f64}) {
    for (const Pattern pattern :
         {Pattern::any_bits, Pattern::few_values, Pattern::rising, Pattern::constant}) {
      SCOPED_TRACE(to_string(dtype));
      for (const auto& [extent, kept] :
           {std::pair(1, 1), {7, 2}, {24, 1}, {101, 5}, {131, 131}, {509, 70}})
        expect_as_a_stable_sort(tensor_of(dtype, {1, extent, 1}, pattern), kept, kept % 2 == 1,
                                pool);
    }
  }
}

TEST(Sort, OrdersManyShortLinesAsAStableSortDoes) {
  ThreadPool pool(1);
  for (const DType dtype : {DType::u8, DType::f16, DType::f32, DType::i64}) {
    for (const Pattern pattern : {Pattern::any_bits, Pattern::few_values}) {
      SCOPED_TRACE(to_string(dtype));
      expect_as_a_stable_sort(tensor_of(dtype, {37, 9, 1}, pattern), 9, true, pool);
      expect_as_a_stable_sort(tensor_of(dtype, {5, 23, 7}, pattern), 4, false, pool);
    }
  }
}

TEST(Sort, SharesTheLinesOfAnyAxisAmongThreads) {
  ThreadPool pool(3);
  expect_as_a_stable_sort(tensor_of(DType::f32, {7, 61, 53}, Pattern::any_bits), 3, true, pool);
  expect_as_a_stable_sort(tensor_of(DType::f32, {3, 9001, 1}, Pattern::any_bits), 40, false, pool);
}

}  // namespace
}  // namespace hone
