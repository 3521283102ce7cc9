#include "compiler/schedule/product.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "compiler/kernel/text.h"
#include "compiler/schedule/access.h"

namespace hone {
namespace {

constexpr AxisSet i = only(0);
constexpr AxisSet r = only(1);

/// The factor `x[index]` of a sum over `r` for each `i`.
Product::Factor factor_of(const std::string& shape, const std::string& index) {
  const Kernel kernel =
      parse_kernel(fmt::format("kernel k(x: f32[{}], w: f32[8], z: f32[n]) -> (y: f32[4]) {{\n"
                               "  y[i < 4] = sum(x[{}] * w[r] for r < 8)\n}}",
                               shape, index));
  const Structure structure = structure_of(kernel, {{.stage = "y"}});
  return product_of(structure, structure.nests.at(0)).value().factors[0];
}

TEST(Product, AnAxisIsContiguousOnlyIfEachStepIsOneElementAtEverySize) {
  EXPECT_EQ(factor_of("4, 8", "i, r").axes, i | r);
  EXPECT_EQ(factor_of("4, 8", "i, r").contiguous_axes, r);
  EXPECT_EQ(factor_of("11", "i + r").contiguous_axes, i | r);
  EXPECT_EQ(factor_of("8, 1", "r, 0").contiguous_axes, r);
  EXPECT_EQ(factor_of("16", "r + r / 2").contiguous_axes, 0);
  EXPECT_EQ(factor_of("8, n / 100 + 1", "r, 0").contiguous_axes, 0);
}

}  // namespace
}  // namespace hone
