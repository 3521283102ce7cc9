#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/cpu/instructions/table.h"
#include "compiler/backends/space.h"
#include "compiler/emit/llvm/described_target.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "runtime/target/cpu.h"
#include "tests/compiler/backends/cpu/instruction_cases.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

using testing::HasSubstr;

/// With the encoding's features, the vectors that those imply, and nothing more.
Target least_target(const MatrixInstruction& row, const MatrixInstruction::Encoding& encoding) {
  Target target = described_target(std::string(row.triple), "generic");
  const auto add = [&](std::string_view feature) {
    if (!target.has(feature)) target.features.emplace_back(feature);
  };
  for (const std::string_view feature : encoding.features) {
    add(feature);
    if (feature.starts_with("avx")) std::ranges::for_each(std::array{"avx", "avx2", "fma"}, add);
    if (feature.starts_with("avx512")) add("avx512f");
  }
  std::ranges::sort(target.features);
  return target;
}

/// Every axis has a tail, and the last use of the instruction lacks a term.
Kernel product_for(const MatrixInstruction& row, const std::array<DType, 2>& types, int lanes,
                   bool is_swapped) {
  const std::array factors{fmt::format("{}(x[i, r])", to_string(row.sum_type)),
                           fmt::format("{}(w[r, j])", to_string(row.sum_type))};
  return parse_kernel(fmt::format(
      R"(kernel k(x: {0}[3, {3}], const w: {1}[{3}, {4}]) -> (y: {2}[3, {4}]) {{
           y[i, j] = sum({5} * {6} for r < {3}) }})",
      to_string(types[0]), to_string(types[1]), to_string(row.sum_type), 6 * row.depth - 1,
      2 * lanes + 3, factors[is_swapped ? 1 : 0], factors[is_swapped ? 0 : 1]));
}

void check_encoding(const MatrixInstruction& row, const MatrixInstruction::Encoding& encoding) {
  const Target target = least_target(row, encoding);
  ASSERT_EQ(row.encoding_for(target, encoding.lanes), &encoding);
  const Schedule schedule =
      parse_schedule(fmt::format("stage y loops j/{}, i/2, r/{} vector j/{} using {} pack w",
                                 2 * encoding.lanes, 2 * row.depth, encoding.lanes, row.name));
  for (const std::array<DType, 2>& types : row.operand_types) {
    for (const bool is_swapped : {false, true}) {
      const Kernel kernel = product_for(row, types, encoding.lanes, is_swapped);
      SCOPED_TRACE(to_text(kernel) + to_text(schedule));
      EXPECT_THAT(list_kernel(kernel, schedule, target, "k", Listing::assembly),
                  HasSubstr(fmt::format("{}\t", row.name.substr(0, row.name.find('_')))));
      if (!runs_here(target)) continue;
      const std::vector<Tensor> inputs = extreme_inputs(kernel);
      EXPECT_TRUE(agree(run_compiled(kernel, schedule, target, inputs), interpret(kernel, inputs)));
    }
  }
}

TEST(Instructions, EveryRowCompilesToItsInstructionAndAgreesWithTheInterpreterIfItRunsHere) {
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (row.sums == MatrixInstruction::Sums::tiles) continue;  // matrix_units_test.cpp has those.
    for (const MatrixInstruction::Encoding& encoding : row.encodings) check_encoding(row, encoding);
  }
}

Kernel byte_product(const std::string& activations = "u8") {
  return parse_kernel("kernel k(x: " + activations +
                      R"([8, 64], const w: i8[64, 64]) -> (y: i32[8, 64]) {
    y[i, j] = sum(i32(x[i, r]) * i32(w[r, j]) for r < 64) })");
}

std::string listing(const Kernel& kernel, const std::string& clauses, const Target& target) try {
  return list_kernel(kernel, parse_schedule("stage y " + clauses), target, "k", Listing::loops);
} catch (const IllegalSchedule& error) {
  return error.what();
}

TEST(Instructions, AScheduleThatNamesNoneGetsTheBestThatFits) {
  const auto with = [](const std::string& clause, const Target& target) {
    return listing(byte_product(), "loops j/8, i/2, r/4 vector j/8 " + clause + " pack w", target);
  };
  const Target vnni = x86("cascadelake");
  EXPECT_THAT(with("", vnni), HasSubstr("llvm.x86.avx512.vpdpbusd"));
  EXPECT_EQ(with("", vnni), with("using vpdpbusd", vnni));
  EXPECT_THAT(with("using pmaddwd", vnni), HasSubstr("llvm.x86.avx2.pmadd"));
  EXPECT_EQ(with("", x86("haswell")), with("using pmaddwd", x86("haswell")));
}

TEST(Instructions, ARowThatDoesNotFitIsRefusedWithTheReason) {
  const std::vector<std::array<std::string, 2>> cases{
      {"r/4 vector j/8 using amx pack w", "no instruction `amx`; choose from vpdpbusd, pmaddwd"},
      {"r/4 vector j/4 using sdot pack w", "it sums i8 * i8 into i32, not u8 * i8 into i32"},
      {"r/4 vector j/8 using vpdpbusd pack w", "needs avxvnni, or avx512vnni and avx512vl"},
      {"r/4 vector j/2 using pmaddwd pack w", "it has 16 or 8 or 4 lanes, not 2"},
      {"r/4 using pmaddwd pack w", "a vector axis that is not reduced"},
      {"r/8 vector r/8 using pmaddwd pack w", "a vector axis that is not reduced"},
      {"r/4 vector j/8 using pmaddwd", "must be packed"},
      {"r/1 vector j/8 using pmaddwd pack w", "`y` cannot use `pmaddwd`: the register tile must"}};
  const Target target = x86("haswell");
  for (const auto& [clauses, reason] : cases)
    EXPECT_THAT(listing(byte_product(), "loops j/8, i/2, " + clauses, target), HasSubstr(reason));
  EXPECT_THAT(listing(byte_product("i8"), "loops j/4, i/2, r/4 vector j/4 using sdot", target),
              HasSubstr("it needs aarch64-linux-gnu"));
  const Kernel depthwise = parse_kernel(R"(kernel k(x: u8[4, 8], w: i8[4, 8]) -> (y: i32[8]) {
    y[j] = sum(i32(x[r, j]) * i32(w[r, j]) for r < 4) })");
  EXPECT_THAT(listing(depthwise, "vector j/8 using pmaddwd pack w", target),
              HasSubstr("exactly 1 of the factors"));
  const Kernel copy = parse_kernel("kernel k(x: u8[8]) -> (y: u8[8]) { y[j] = x[j] }");
  EXPECT_THAT(listing(copy, "vector j/8 using pmaddwd", target), HasSubstr("no sum of products"));
  EXPECT_THAT(listing(copy, "loops block j/1 using pmaddwd", x86("sm_86")),
              HasSubstr("a GPU has no instruction"));
  EXPECT_THROW(
      Space(byte_product(), target)
          .estimate(parse_schedule("stage y loops j/8, i/2, r/4 vector j/8 using pmaddwd")),
      IllegalSchedule);
}

TEST(Instructions, TheSpaceUsesAnImpliedRowWithoutNamingIt) {
  const auto default_loops = [](const std::string& activations, const Target& target) {
    const Kernel kernel = byte_product(activations);
    const Schedule schedule = default_schedule(kernel, target);
    EXPECT_EQ(schedule.stages.at(0).instruction, "");
    return list_kernel(kernel, schedule, target, "k", Listing::loops);
  };
  EXPECT_THAT(default_loops("u8", x86("cascadelake")), HasSubstr("vpdpbusd"));
  EXPECT_THAT(default_loops("i8", x86("cascadelake")), HasSubstr("pmadd"));
  EXPECT_THAT(default_loops("i8", arm("cortex-a76")), HasSubstr("sdot"));
  EXPECT_THAT(default_loops("i8", arm("cortex-a72")), testing::Not(HasSubstr("sdot")));
}

TEST(Instructions, TheBestRowForBytesSetsThePeak) {
  EXPECT_EQ(byte_products_at_once(x86("cascadelake")), 4);
  EXPECT_EQ(byte_products_at_once(arm("cortex-a76")), 4);
  EXPECT_EQ(byte_products_at_once(x86("haswell")), 2);
  EXPECT_EQ(byte_products_at_once(arm("cortex-a72")), 1);
}

Kernel bf16_product() {
  return parse_kernel(R"(kernel k(x: bf16[8, 63], const w: bf16[63, 64]) -> (y: bf16[8, 64]) {
    acc[i < 8, j < 64] = sum(f32(x[i, r]) * f32(w[r, j]) for r < 63)
    y[i, j] = bf16(acc[i, j]) })");
}

TEST(Instructions, TheSpaceNamesARowOnlyWhereItPays) {
  const Kernel kernel = bf16_product();
  const Schedule schedule = default_schedule(kernel, x86("znver4"));
  EXPECT_EQ(schedule.stages.at(0).instruction, "vdpbf16ps");
  EXPECT_THAT(list_kernel(kernel, schedule, x86("znver4"), "k", Listing::assembly),
              HasSubstr("vcvtneps2bf16"));
  EXPECT_EQ(default_schedule(kernel, x86("cooperlake")).stages.at(0).instruction, "");
  EXPECT_NO_THROW(list_kernel(kernel, schedule, x86("cooperlake"), "k", Listing::loops));
}

TEST(Instructions, PaddingMakesNoNaNOfAnInfinity) {
  const Kernel kernel = bf16_product();
  const auto with_step = [](int step) {
    return parse_schedule(fmt::format(
        "stage acc loops j/16, i/2, r/{} vector j/16 using vdpbf16ps pack w epilogue y", step));
  };
  const Target target = x86("znver4");
  EXPECT_THROW(list_kernel(kernel, with_step(3), target, "k", Listing::loops), IllegalSchedule);
  if (!can_run(host_target(), target)) return;
  std::vector<Tensor> inputs = extreme_inputs(kernel);
  inputs[0].set_float(63, INFINITY);  // It follows the last term of the first row.
  inputs[1].set_float(62 * 64, INFINITY);
  EXPECT_TRUE(agree(run_compiled(kernel, with_step(4), target, inputs), interpret(kernel, inputs)));
}

TEST(Instructions, TheSpaceNamesNoRowThatFitsOnlyAtThePlannedSize) {
  // With one column, the terms of `x` lie side by side.
  const Kernel kernel =
      parse_kernel(R"(kernel k(x: u8[64, n], const w: i8[64, 64]) -> (y: i32[n, 64]) {
    y[i, j] = sum(i32(x[r, i]) * i32(w[r, j]) for r < 64) })");
  const Target target = x86("cascadelake");
  const Schedule schedule = default_schedule(kernel, target, {.sizes = {{"n", 1}}});
  EXPECT_NO_THROW(list_kernel(kernel, schedule, target, "k", Listing::loops)) << to_text(schedule);
}

}  // namespace
}  // namespace hone
