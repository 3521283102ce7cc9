#include <cmath>
#include <limits>

#include "compiler/backends/plain.h"
#include "compiler/backends/space.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/backends/gpu/on_gpu.h"
#include "tests/compiler/random/run_kernel.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

const char* const dense =
    R"(kernel k(x: f32[m, 44], const w: f32[44, 36], b: f32[36]) -> (y: f32[m, 36]) {
  acc[i < m, j < 36] = sum(x[i, r] * w[r, j] for r < 44)
  y[i, j] = max(acc[i, j] + b[j], 0.0) })";

const char* const convolution =
    R"(kernel k(x: f32[2, 7, 7, 8], const w: f32[12, 8, 3, 3]) -> (y: f32[2, 7, 7, 12]) {
  pad[n < 2, h < 9, v < 9, c < 8] = select(1 <= h & h < 8 & 1 <= v & v < 8, x[n, h - 1, v - 1, c], 0.0)
  y[n, h, v, o] = sum(pad[n, h + r, v + s, c] * w[o, c, r, s] for c < 8, r < 3, s < 3) })";

const char* const softmax = R"(kernel k(x: f32[m, 70]) -> (y: f32[m, 70], top: f32[m]) {
  top[i] = max(x[i, r] - 9.0 for r < 70)
  e[i < m, j < 70] = exp(x[i, j] - top[i])
  total[i < m] = sum(e[i, r] for r < 70)
  y[i, j] = e[i, j] / total[i] })";

const char* const running =
    "kernel k(x: i32[m, 75]) -> (y: i32[m, 75]) { y[i, j] = sum(x[i, j] along j) }";

const char* const statistics = R"(kernel k(x: f32[m, 150]) -> (y: f32[m], z: i64[m]) {
  spread[i < m] = variance(x[i, r] for r < 150)
  y[i] = sqrt(spread[i])
  z[i] = argmax(floor(x[i, r]) for r < 150) })";

/// Between them, these have every kind of barrier.
const std::vector<std::pair<const char*, const char*>> cooperative{
    {dense,
     "stage acc loops block i/16, block j/32, block r/24, r/8, thread r/4, i/8, j/16, thread i/4, "
     "thread j/4 "
     "pack w shared 1 epilogue y"},
    {convolution,
     "inline pad stage y loops block n*h*v/32, block o/16, r*s*c/8, thread n*h*v/4, thread o/4 "
     "pack w shared 2"},
    {softmax,
     "stage top at y:1 loops block i/2, r/32, thread i/1, thread r/1 "
     "stage e at y:1 loops block i/2, j/32, thread i/1, thread j/2 "
     "stage total at y:1 loops block i/2, r/24, thread i/1, thread r/2 "
     "stage y loops block i/2, j/16, thread i/1, thread j/1"},
    {softmax,  // A later launch reads `e`, so it cannot stay in shared memory.
     "stage top at total:1 loops block i/2, r/32, thread i/1, thread r/1 "
     "stage e at total:1 loops block i/2, j/32, thread i/1, thread j/2 "
     "stage total loops block i/2, r/24, thread i/1, thread r/2 "
     "stage y loops block i/2, j/16, thread i/1, thread j/1"},
    {statistics,
     "stage spread loops block i/4, block r/64, r/32, thread i/2, thread r/4 epilogue y "
     "stage z loops block i/1, r/128, thread r/2"},
    {statistics,
     "stage spread loops block i/1, r/96, thread r/1 epilogue y "
     "stage z loops block i/4, block r/48, r/12, thread r/2, thread i/2"},
    {running, "stage y loops block i/2, j/32, thread i/1, thread j/4"}};

testing::AssertionResult is_right(const GpuKernel& compiled, const Bindings& sizes) {
  std::mt19937_64 random(1);
  const std::vector<Tensor> inputs = random_inputs(compiled.kernel, sizes, random);
  return agree(compiled.run(inputs), interpret(compiled.kernel, inputs, sizes));
}

TEST(GpuKernels, ThreadsCooperate) {
  const Bindings sizes{{"m", 19}};
  for (const auto& [kernel, schedule] : cooperative) {
    EXPECT_TRUE(
        is_right({parse_kernel(kernel), parse_schedule(schedule), tested_gpu(), sizes}, sizes))
        << schedule;
  }
}

TEST(GpuKernels, DoubleBuffersAnyNumberOfStepsAndAnySizeOfTile) {
  const Kernel kernel = parse_kernel(R"(kernel k(x: f32[9, d], w: f32[d, 12]) -> (y: f32[9, 12]) {
    y[i, j] = sum(x[i, r] * w[r, j] for r < d) })");
  // The second's tiles have 18 elements, so their second halves are not aligned for four.
  for (const char* schedule : {"stage y loops block i/8, j/8, r/4, thread i/2, thread j/4 shared 2",
                               "stage y loops block i/6, block j/6, r/3, thread i/3 shared 2"}) {
    for (const int64_t depth : {0, 1, 8, 11}) {
      const Bindings sizes{{"d", depth}};
      EXPECT_TRUE(is_right({kernel, parse_schedule(schedule), tested_gpu(), sizes}, sizes))
          << schedule << ", for d = " << depth;
    }
  }
}

// Only a race detector can see that this fails. CMake runs it under one, and expects a report.
TEST(GpuKernels, DISABLED_LoseABarrier) {
  const auto& [kernel, schedule] = cooperative[1];
  GpuKernel compiled(parse_kernel(kernel), parse_schedule(schedule), tested_gpu());
  std::string& code = compiled.executable.kernels[0].gpu.value().code;
  const std::string barrier = "barrier(CLK_LOCAL_MEM_FENCE);";
  code.erase(code.rfind(barrier), barrier.size());
  is_right(compiled, {});
}

TEST(GpuKernels, AnIndexOutOfRangeFailsTheCallAndTouchesNothing) {
  const Kernel kernel =
      parse_kernel(R"(kernel k(x: f32[5, 8], to: i64[19]) -> (y: f32[19], z: f32[5]) {
    y[i] = sum(x[checked(to[i], 5), r] for r < 8)
    z[i] = 0.0 then sum(1.0 at [checked(to[r], 5)] for r < 19) })");
  const GpuKernel compiled(
      kernel, parse_schedule("stage y loops block i/4, r/8, thread i/1, thread r/1 stage z"),
      tested_gpu());
  const Tensor x(DType::f32, {5, 8});
  const Tensor to(DType::i64, {19});
  EXPECT_EQ(compiled.run({x, to})[1].get_float(0), 19);
  for (const int64_t index : {int64_t{-1}, int64_t{5}, int64_t{1} << 32, int64_t{1} << 44}) {
    to.set_integer(18, index);
    EXPECT_REFUSED(compiled.run({x, to}), "an index is out of range");
  }
}

Tensor awkward_values(DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::vector<double> values{0,    infinity, std::nan(""), 1e-310, 1e-40, 1e-9,   0.1,
                             0.34, 0.36,     0.5,          0.9999, 1,     1.0001, 2,
                             2.5,  3,        5.9,          7,      19,    21,     88,
                             355,  710.3,    1e9,          1000.1, 3e5,   1e30};
  for (size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  const Tensor tensor(dtype, {std::ssize(values)});
  for (size_t i = 0; i < values.size(); ++i) tensor.set_float(static_cast<int64_t>(i), values[i]);
  return tensor;
}

void expect_functions_within(DType dtype, const Target& target, double tolerance) {
  const Tensor x = awkward_values(dtype);
  Kernel kernel{"functions", {{"x", {dtype, {x.element_count()}}}}};
  const Axis i{"i", x.element_count()};
  const Axis j{"j", x.element_count()};
  const Expr a = load("x", dtype, {variable("i")});
  Expr functions = unary(Op::atanh, a);
  for (int op = static_cast<int>(Op::sin) - (dtype == DType::f64 ? 4 : 0);
       op < static_cast<int>(Op::atanh); ++op)
    functions = select(equal(variable("op"), op), unary(static_cast<Op>(op), a), functions);
  const Expr b = load("x", dtype, {variable("j")});
  kernel.stages = {{"unary", {{"op", static_cast<int>(Op::atanh) + 1}, i}, functions},
                   {"binary",
                    {{"op", 3}, i, j},
                    select(equal(variable("op"), 0), binary(Op::pow, a, b),
                           select(equal(variable("op"), 1), a % b, binary(Op::trunc_mod, a, b)))}};
  kernel.outputs = {"unary", "binary"};
  const std::vector<Tensor> actual =
      GpuKernel(kernel, plain_schedule(kernel, target), target).run({x});
  const std::vector<Tensor> expected = interpret(kernel, {x});
  const double tiny = dtype == DType::f64 ? 1e-320 : 2e-38;
  for (size_t output = 0; output < expected.size(); ++output) {
    for (int64_t n = 0; n < expected[output].element_count(); ++n) {
      const double got = actual[output].get_float(n);
      const double wanted = expected[output].get_float(n);
      const double error = std::abs(got - wanted);
      EXPECT_TRUE(std::isfinite(wanted) ? error <= tolerance * std::abs(wanted) + tiny
                                        : got == wanted || (std::isnan(got) && std::isnan(wanted)))
          << kernel.outputs[output] << " element " << n << " of "
          << x.get_float(n % x.element_count()) << fmt::format(" is {}, not {}", got, wanted);
    }
  }
}

TEST(GpuKernels, FunctionsAgreeWithLibm) {
  Target target = tested_gpu();
  if (target.gpu->has_f64) expect_functions_within(DType::f64, target, 1e-12);
  expect_functions_within(DType::f32, target, 2e-6);
  if (target.gpu->api == "cuda") return;
  target.gpu->has_f64 = false;
  expect_functions_within(DType::f32, target, 2e-6);
  const Kernel wide = parse_kernel("kernel k(x: f64[3]) -> (y: f64[3]) { y[i] = -x[i] }");
  EXPECT_REFUSED(GpuKernel(wide, plain_schedule(wide, target), target),
                 "f64, which this GPU lacks");
}

TEST(GpuSchedules, AreRefusedWithTheReason) {
  Target target{.gpu = Gpu{.api = "opencl", .block_threads = 128, .shared_bytes = 4096}};
  const auto estimate = [&](const char* kernel, const std::string& schedule) {
    Space(parse_kernel(kernel), target).estimate(parse_schedule(schedule));
  };
  const auto loops = [&](const std::string& text) {
    estimate(dense, "epilogue y stage acc loops " + text);
  };
  EXPECT_REFUSED(loops("block i/16, block j/16, r/1, thread i/1, thread j/1"),
                 "256 threads in a block");
  EXPECT_REFUSED(loops("block i/32, block j/32, r/16, thread i/4, thread j/4 shared 2"),
                 "of shared memory");
  EXPECT_REFUSED(loops("block i/16, thread i/3, j/1, r/1"), "divides the step");
  EXPECT_REFUSED(loops("thread i/1, j/1, r/1"), "threads need a loop around them");
  EXPECT_REFUSED(loops("parallel i/1, j/1, r/1"), "not `parallel`");
  EXPECT_REFUSED(loops("block i*r/1, j/1"), "reduced axes only with each other");
  EXPECT_REFUSED(loops("block j/1, r/1"), "`i` of `acc` needs a plain loop");
  EXPECT_REFUSED(loops("block i/1, j/1, r/1 pack x"), "packs only constants");
  EXPECT_REFUSED(
      estimate("kernel k(x: u8[65536, 65536]) -> (y: u8[65536, 65536]) { y[i, j] = x[j, i] }",
               "stage y loops block i*j/1"),
      "4294967296 blocks");
  EXPECT_REFUSED(estimate("kernel k(x: f32[9, 9]) -> (y: f32[9]) { t[i < 9] = sum(x[i, r] for r < "
                          "9) y[i] = t[i] - t[8 - i] }",
                          "stage t at y:1 loops block i/1 stage y loops block i/1"),
                 "a row must read no other");
  target = host_target();
  EXPECT_REFUSED(loops("block i/1, j/1, r/1"), "need a GPU");
}

}  // namespace
}  // namespace hone
