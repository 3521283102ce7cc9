#include "compiler/kernel/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <random>

#include "compiler/kernel/canonical.h"
#include "compiler/kernel/flops.h"
#include "compiler/kernel/verify.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

using testing::HasSubstr;

constexpr std::string_view dense_relu =
    R"(kernel dense_relu(x: f32[m, k], const w: f32[n, k], bias: f32[n]) -> (y: f32[m, n]) {
  acc[i < m, j < n] = sum(x[i, r] * w[j, r] for r < k)
  y[i, j] = max(acc[i, j] + bias[j], 0.0)
}
)";

std::string error_of(std::string_view text) {
  try {
    parse_kernel(text, "a.hone");
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

std::string with_body(std::string_view body) {
  return fmt::format("kernel k(x: f32[n], b: i8[n]) -> (y: f32[n]) {{\n{}\n}}", body);
}

TEST(KernelText, PrintsWhatItParsed) {
  EXPECT_EQ(to_text(parse_kernel(dense_relu)), dense_relu);
  const std::string others = R"(kernel k<p>(x: i32[n], `at`: i64[3], s: f16[]) -> (y: i32[n]) {
  running[i < n] = max(x[i] along i)
  lone[] = sum(s[] * f16(0.5) for r < p, q < 2)
  y[i] = running[i]
      then replace(i32(r) at [checked(`at`[r], n)] for r < 3)
}
)";
  EXPECT_EQ(to_text(parse_kernel(others)), others);
}

TEST(KernelText, ReadsFilesAsEditorsSaveThem) {
  std::string saved = "\xef\xbb\xbf# d\xc3\xa9j\xc3\xa0 vu\r\n";
  for (const char c : dense_relu) saved += c == '\n' ? "\r\n" : std::string(1, c == ' ' ? '\t' : c);
  EXPECT_EQ(parse_kernel(saved), parse_kernel(dense_relu));
}

TEST(KernelText, NumbersTakeTheTypeBesideThem) {
  const auto value_of = [](std::string_view value) {
    return to_text(parse_kernel(with_body(fmt::format("y[i] = {}", value))).stages[0].value);
  };
  EXPECT_EQ(value_of("x[i] * (1 / 2)"), "x[i] * (1.0 / 2.0)");
  EXPECT_EQ(value_of("f32(-3 + b[i])"), "f32(i8(-3) + b[i])");
  EXPECT_EQ(value_of("select(0 < i <= 4 and not x[i] > .5, 1, 0)"),
            "select(0 < i & i <= 4 & ~(0.5 < x[i]), 1.0, 0.0)");
  EXPECT_EQ(value_of("f32(min_value(i8))"), "f32(i8(-128))");
}

TEST(KernelText, NestedReductionsBecomeStages) {
  EXPECT_THAT(to_text(parse_kernel(with_body("y[i] = x[i] / sum(x[r] for r < n)"))),
              HasSubstr("  y_sum[] = sum(x[r] for r < n)\n  y[i] = x[i] / y_sum[]\n"));
}

TEST(KernelText, ErrorsShowThePlace) {
  EXPECT_EQ(error_of(with_body("\ty[i] = z[i]")),
            "a.hone:2:9: 'z' is no input or earlier stage\n  \ty[i] = z[i]\n  \t       ^");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"y[i] = x[i] + b[i]", "2:13: the operands of add are f32 and i8"},
      {"y[i] = x[i, i]", "2:8: f32[n] takes 1 indices, not 2"},
      {"y[i] = x[j]", "2:10: 'j' is no axis"},
      {"y[i] = x[b[i]]", "2:10: an index must be i64"},
      {"y[i] = f32(b[i] + 300)", "2:19: 300 does not fit in i8"},
      {"y[i] = 2x", "2:8: 2x is not a number"},
      {"y[i] = b[i]", "2:1: 'y' is declared as f32[n], but defined as i8[n]"},
      {"y[n] = 0", "2:3: 'n' is already a size"},
      {"t[i] = 0", "2:3: only an output's axes"},
      {"y[i] = sum(x[r] for r < i)", "2:25: an extent cannot depend on the axis 'i'"},
      {"y[i] = y[i]", "2:8: 'y' is no input or earlier stage"},
      {"y[i] = (x[i]", "3:1: expected ',' or ')'"},
      {"y[i] = x[i] @ 2", "2:13: this character"},
      {"", "1:35: no stage defines the output 'y'"},
      {"y[i] = " + std::string(5000, '('), "nested too deeply"},
  };
  for (const auto& [body, message] : cases)
    EXPECT_THAT(error_of(with_body(body)), HasSubstr(message));
  EXPECT_THAT(error_of(""), HasSubstr("expected 'kernel', but the text ends"));
  EXPECT_THAT(error_of("version 2 $"), HasSubstr("upgrade"));
}

TEST(KernelText, SharedSubexpressionsKeepTextLinear) {
  Expr value = load("x", DType::f32, {variable("t0")});
  for (int i = 0; i < 16; ++i) value = value * value;
  const Kernel kernel{"k", {{"x", {DType::f32, {4}}}}, {{"y", {{"t0", 4}}, value}}, {"y"}};
  EXPECT_LT(to_text(kernel).size(), 600U);
  EXPECT_EQ(parse_kernel(to_text(kernel)), kernel);
}

Expr random_expr(std::mt19937_64& random, DType dtype, int depth) {
  const auto any_type = [&] { return static_cast<DType>(random() % 13); };
  if (depth == 0) {
    if (random() % 3 == 0) return cast(dtype, variable("i"));
    const uint64_t bits = random() >> (random() % 2 * 60);
    if (!is_float(dtype)) return integer_constant(dtype, static_cast<int64_t>(bits));
    return float_constant(dtype, std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  const auto part = [&](DType type) {
    return random_expr(random, type, static_cast<int>(random() % depth));
  };
  while (true) {
    const auto op = static_cast<Op>(random() % (static_cast<int>(Op::atanh) + 1));
    try {
      if (op == Op::cast) return cast(dtype, part(any_type()));
      if (op == Op::bitcast) return bitcast(dtype, part(any_type()));
      if (op == Op::select) return select(part(DType::boolean), part(dtype), part(dtype));
      if (is_unary(op)) return unary(op, part(dtype));
      const DType operands = is_comparison(op) ? any_type() : dtype;
      if (is_binary(op)) return cast(dtype, binary(op, part(operands), part(operands)));
    } catch (const InputError&) {
      continue;  // That operation does not take that type.
    }
  }
}

TEST(KernelText, RandomExpressionsParseBackEqual) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const Expr first = random_expr(random, static_cast<DType>(i % 13), 5);
    const Expr second = random_expr(random, static_cast<DType>(i % 13), 5);
    const Kernel kernel{"k", {}, {{"t", {{"i", 3}}, first}, {"y", {{"i", 3}}, second}}, {"y"}};
    ASSERT_TRUE(parse_kernel(to_text(kernel)) == kernel) << to_text(kernel);
  }
}

TEST(Canonical, ForgetsNamesAndNothingElse) {
  const Kernel first = parse_kernel(
      "kernel a(x: f32[b * s + 2], v: f32[s, b]) -> (y: f32[s, b]) {"
      "  y[p, q] = sum(x[p * b + q + r] * v[p, q] for r < 3) }");
  const Kernel second = parse_kernel(
      "kernel b(x1: f32[n1 * n2 + 2], x0: f32[n1, n2]) -> (z: f32[n1, n2]) {"
      "  z[r0, n0] = sum(x1[a + n0 + n2 * r0] * x0[r0, n0] for a < 3) }");
  EXPECT_EQ(canonical_text(first), canonical_text(second));
  const CanonicalKernel canonical = canonicalize(first);
  EXPECT_THAT(canonical.original_sizes, testing::ElementsAre("s", "b"));
  EXPECT_EQ(canonicalize(canonical.kernel).kernel, canonical.kernel);
  EXPECT_EQ(parse_kernel(canonical_text(first)), canonical.kernel);

  Kernel constant = first;
  constant.inputs[1].is_constant = true;
  EXPECT_NE(canonical_text(constant), canonical_text(first));
  EXPECT_NE(structure_text(constant), structure_text(first));
}

// Stored records are keyed by this text.
TEST(Canonical, TextIsStable) {
  EXPECT_EQ(canonical_text(bind_sizes(parse_kernel(dense_relu), {{"k", 64}, {"n", 32}})),
            R"(version 1
kernel k(x0: f32[n0, 64], const x1: f32[32, 64], x2: f32[32]) -> (map1: f32[n0, 32]) {
  sum0[i0 < n0, i1 < 32] = sum(x0[i0, r0] * x1[i1, r0] for r0 < 64)
  map1[i0, i1] = max(sum0[i0, i1] + x2[i1], 0.0)
}
)");
}

TEST(Canonical, NeighbouringShapesShareAStructure) {
  const Kernel padded = parse_kernel(
      "kernel k(x: f32[b, n]) -> (y: f32[b, n + 2]) {"
      "  y[c, i] = select(1 <= i < n + 1, x[c, i - 1], 0) / f32(n) }");
  const std::string structure = structure_text(padded);
  EXPECT_EQ(structure_text(bind_sizes(padded, {{"b", 8}, {"n", 56}})), structure);
  EXPECT_EQ(structure_text(bind_sizes(padded, {{"b", 3}, {"n", 14}})), structure);
  EXPECT_NE(structure_text(parse_kernel(dense_relu)), structure);
}

TEST(Verify, RefusesMalformedKernels) {
  const auto expect_refused = [](void (*spoil)(Kernel&), const char* message) {
    Kernel kernel = parse_kernel(dense_relu);
    spoil(kernel);
    EXPECT_THAT([&] { verify(kernel); }, testing::ThrowsMessage<InputError>(HasSubstr(message)));
  };
  expect_refused([](Kernel& k) { std::swap(k.stages[0], k.stages[1]); }, "no input or earlier");
  expect_refused([](Kernel& k) { k.inputs[0].type.dtype = DType::f16; }, "is no element of");
  expect_refused([](Kernel& k) { k.inputs[1].name = "x"; }, "defined twice");
  expect_refused([](Kernel& k) { k.stages[1].axes[0].name = "m"; }, "an axis and a size");
  expect_refused([](Kernel& k) { k.outputs.emplace_back("x"); }, "not a stage");
}

TEST(Flops, CountsBeyond32Bits) {
  EXPECT_EQ(count_flops(parse_kernel(dense_relu), {{"m", 8192}, {"n", 8192}, {"k", 14336}}),
            8192.0 * 8192 * (2 * 14336 + 2));
}

}  // namespace
}  // namespace hone
