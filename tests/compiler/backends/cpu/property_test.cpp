#include "compiler/backends/compile_kernel.h"
#include "compiler/backends/plain.h"
#include "compiler/backends/space.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "compiler/schedule/rewrites/rewrites.h"
#include "tests/compiler/random/odd_inputs.h"
#include "tests/compiler/random/random_kernels.h"
#include "tests/compiler/random/run_kernel.h"

namespace hone {
namespace {

Schedule draw_schedule(const KernelCase& drawn, const Target& target, std::mt19937_64& random) {
  const uint64_t kind = random() % 10;
  if (kind == 0) return plain_schedule(drawn.kernel, target);
  if (kind == 1) return default_schedule(drawn.kernel, target, {.sizes = drawn.sizes});
  if (kind < 6) return random_point(drawn, target, random);
  return random_legal_schedule(drawn.kernel, target, random);
}

class RandomSchedules : public testing::TestWithParam<uint64_t> {};

// HONE_FIRST_SEED and HONE_SEEDS replay a failure, or run many more cases.
TEST_P(RandomSchedules, AgreeWithTheInterpreter) {
  const std::vector<Target> targets = host_targets();
  const uint64_t count = setting("HONE_SEEDS", 60);
  const uint64_t first = setting("HONE_FIRST_SEED", 0) + GetParam() * count;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    fmt::print(stderr, "\rseed {} ", seed);  // A crash prints no trace.
    std::mt19937_64 random(seed);
    Target target = targets[seed % targets.size()];
    target.threads = 1 + static_cast<int>(random() % 3);
    if (seed % 5 == 0) target.l2_bytes = 256;  // These kernels then get the choices of large ones.
    const KernelCase drawn = random_kernel(random);
    std::string description = fmt::format("seed {}, {}-byte vectors", seed, target.vector_bytes());
    for (const auto& [name, size] : drawn.sizes)
      description += fmt::format(", {} = {}", name, size->integer);
    SCOPED_TRACE(description + "\n" + to_text(drawn.kernel));
    try {
      const Schedule schedule = draw_schedule(drawn, target, random);
      SCOPED_TRACE(to_text(schedule));
      EXPECT_EQ(parse_schedule(to_text(schedule)), schedule);
      EXPECT_TRUE(agrees_with_interpreter(
          drawn, compiled_function(drawn.kernel, schedule, target, drawn.sizes), random));
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Shards, RandomSchedules, testing::Range<uint64_t>(0, 4));

TEST(Masks, ALoadWithNoLiveLaneTouchesNothing) {
  const Kernel kernel = parse_kernel(R"(kernel k(z: i32[67, 67]) -> (y: u8[67, 67]) {
    y[i, j] = let edge = select(0 <= i * 2 - 2 & i * 2 - 2 < 67, z[66 - j, i * 2 - 2], i32(7));
      select(u8(edge) + u8(z[j, j]) != u8(z[j / 2, i]), u8(z[j, j]), u8(z[(j + i) % 67, i]))
  })");
  const Schedule schedule = parse_schedule("stage y loops j/4, i/16 vector i/16");
  std::mt19937_64 random(1);
  const std::vector<Tensor> inputs = random_inputs(kernel, {}, random);
  for (const Target& target : host_targets())
    EXPECT_TRUE(agree(run_compiled(kernel, schedule, target, inputs), interpret(kernel, inputs)));
}

TEST(Masks, BytesPackedAtASiteAreReadWithinScratch) {
  const Kernel kernel = parse_kernel(R"(kernel k(x: u8[8, 16], w: i8[n, 16]) -> (y: i32[8, n]) {
    y[i, j] = sum(i32(x[i, r]) * i32(w[j, r]) for r < 16) })");
  std::mt19937_64 random(1);
  for (const Target& target : host_targets()) {
    const int64_t lanes = target.vector_bytes() / 4;
    const Kernel bound = bind_sizes(kernel, {{"n", lanes + 1}});
    const Schedule schedule =
        parse_schedule(fmt::format("stage y loops i/4, i/1 vector j/{} pack w at y:1", lanes));
    const std::vector<Tensor> inputs = random_inputs(bound, {}, random);
    EXPECT_TRUE(agree(run_compiled(bound, schedule, target, inputs), interpret(bound, inputs)));
  }
}

TEST(Pieces, OfASymbolicAxisTakeInASliverAndCoverEverySize) {
  const Kernel kernel = parse_kernel(R"(kernel k(x: f32[n, 8]) -> (y: f32[n]) {
    y[i] = sum(x[i, r] for r < 8) })");
  std::mt19937_64 random(1);
  const Target target = host_target();
  const Schedule schedule = parse_schedule("stage y loops i/5, r/4, i/2, r/1");
  // The last piece may have up to 7 rows.
  EXPECT_THAT(list_kernel(kernel, schedule, target, "k", Listing::loops),
              testing::HasSubstr("select(7 < "));
  for (const int64_t size : {0, 1, 5, 7, 8, 12, 13}) {
    const Bindings sizes{{"n", size}};
    const std::vector<Tensor> inputs = random_inputs(kernel, sizes, random);
    EXPECT_TRUE(agree(run_compiled(kernel, schedule, target, inputs, sizes),
                      interpret(kernel, inputs, sizes)))
        << size;
  }
}

TEST(Tuples, AreSplitIntoPartsOfAnyWidth) {
  const Kernel general = parse_kernel(R"(kernel k(x: f32[2, n], b: i8[n]) -> (
      y: f32[2], z: i64[2], least: i64[]) {
    y[i] = variance(x[i, r] for r < n)
    z[i] = argmax(x[i, r] for r < 16400)
    least[] = argmin(b[r] for r < 16400) })");
  const Kernel kernel = bind_sizes(general, {{"n", 16411}});
  const Kernel split = apply_rewrites(kernel, {"split_reductions"});
  EXPECT_EQ(split.stages.size(), 3U + 2 + 2);
  std::mt19937_64 random(1);
  const Target target = host_target();
  const std::vector<Tensor> inputs = random_inputs(kernel, {}, random);
  EXPECT_TRUE(agree(run_compiled(split, quick_schedule(split, target), target, inputs),
                    interpret(kernel, inputs)));
}

TEST(RandomSchedulesCheck, NoticesAKernelThatSkipsItsLastTerm) {
  const auto dot = [](int terms) {
    return parse_kernel(fmt::format(
        "kernel k(x: f32[9, 37]) -> (y: f32[9]) {{ y[i] = sum(x[i, r] for r < {}) }}", terms));
  };
  std::mt19937_64 random(1);
  const Target target = host_target();
  const std::vector<Tensor> inputs = random_inputs(dot(37), {}, random);
  const auto run = [&](int terms) {
    return run_compiled(dot(terms), default_schedule(dot(terms), target), target, inputs);
  };
  EXPECT_TRUE(agree(run(37), interpret(dot(37), inputs)));
  EXPECT_FALSE(agree(run(36), interpret(dot(37), inputs)));
}

}  // namespace
}  // namespace hone
