#include "compiler/module/build_module.h"

#include <gtest/gtest.h>

#include <random>

#include "compiler/backends/size_scope.h"
#include "compiler/backends/space.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "compiler/loops/edit_loops.h"
#include "compiler/loops/passes/unroll_loops.h"
#include "compiler/module/trial_module.h"
#include "compiler/passes/optimize.h"
#include "runtime/vm/executor.h"
#include "runtime/vm/module_file.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<double>;

Tensor tensor_of(DType dtype, std::vector<int64_t> shape, const std::vector<int64_t>& values) {
  Tensor tensor(dtype, std::move(shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) tensor.set_integer(i, values[i]);
  return tensor;
}

Tensor floats(const std::vector<int64_t>& values) {
  return tensor_of(DType::f32, {std::ssize(values)}, values);
}

Tensor scalar(DType dtype, int64_t value) { return tensor_of(dtype, {}, {value}); }

Numbers numbers_of(const Tensor& tensor) {
  Numbers numbers(tensor.element_count());
  for (int64_t i = 0; i < tensor.element_count(); ++i) numbers[i] = tensor.get_float(i);
  return numbers;
}

std::vector<SizeVariant> default_variant(const Kernel& kernel) {
  SpaceOptions options;
  for (const std::string& size : sizes_of(kernel)) options.sizes[size] = 32;
  return {{default_schedule(kernel, host_target(), options)}};
}

/// Compiles programs as they are written, with no passes, so that every node reaches the VM.
class Compiled : public testing::Test {
 protected:
  void compile(std::string_view text) {
    bytes = build_module(parse_program(text), host_target(), default_variant);
  }

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    return executor.run(Module::from_bytes(bytes), "main", inputs);
  }

  Bytes bytes;
  Executor executor{2};
};

TEST_F(Compiled, ReturnsInputsConstantsAndRepeats) {
  compile(R"(
    fn main(x: f32[n]) -> (f32[n], f32[2], f32[1, n], f32[n], f32[n]) {
      c: f32[2] = constant([3.0, 4.0])
      y = x + x
      row: f32[1, n] = reshaped(y)
      return (x, c, row, y, y)
    })");
  const std::vector<Tensor> outputs = run({floats({1, 2, 3})});
  EXPECT_THAT(numbers_of(outputs[0]), ElementsAre(1, 2, 3));
  EXPECT_THAT(numbers_of(outputs[1]), ElementsAre(3, 4));
  EXPECT_THAT(outputs[2].shape(), ElementsAre(1, 3));
  for (const int i : {2, 3, 4}) EXPECT_THAT(numbers_of(outputs[i]), ElementsAre(2, 4, 6));
  EXPECT_NE(outputs[3].bytes().data(), outputs[4].bytes().data());
  EXPECT_EQ(executor.peak_bytes(), 0);
}

TEST_F(Compiled, BranchesWriteTheirOwnResultsInPlace) {
  const auto call = [&](bool wanted) {
    return numbers_of(run({scalar(DType::boolean, wanted), floats({1, 2, 3})})[0]);
  };
  compile("fn main(c: bool[], x: f32[3]) -> f32[3] { return if c { x + x } else { -x } }");
  EXPECT_THAT(call(true), ElementsAre(2, 4, 6));
  EXPECT_THAT(call(false), ElementsAre(-1, -2, -3));
  EXPECT_EQ(executor.peak_bytes(), 0);
  compile(R"(
    kernel turn(x: f32[3]) -> (y: f32[3]) { y[i] = x[(i + 2) % 3] }
    fn main(c: bool[], x: f32[3]) -> f32[3] {
      twice = x + x
      return if c { twice } else { turn(twice) }
    })");
  EXPECT_THAT(call(true), ElementsAre(2, 4, 6));
  EXPECT_THAT(call(false), ElementsAre(6, 2, 4));
  EXPECT_GT(executor.peak_bytes(), 0);
}

TEST_F(Compiled, CompilesEqualKernelsOnceAndReusesMemory) {
  compile(R"(
    fn main(x: f32[1024]) -> f32[1024] {
      a = x + x
      b = a + a
      c = b + b
      d = c + c
      e = d + d
      return e + e
    })");
  EXPECT_EQ(vm::read_module(bytes).kernels.size(), 1);
  EXPECT_EQ(run({floats(std::vector<int64_t>(1024, 1))})[0].get_float(1023), 64);
  EXPECT_EQ(executor.peak_bytes(), 2 * 4096);
}

TEST_F(Compiled, WritesPartsStraightIntoConcatenations) {
  const Tensor x = tensor_of(DType::f32, {2, 2}, {1, 2, 3, 4});
  const auto joined = [&](int axis, std::string_view other_result) {
    compile(fmt::format(R"(
      fn main(x: f32[2, 2], y: f32[n, 2]) {{
        a = matmul(y, x)
        b = matmul(y + y, x)
        return (concat(a, b, axis={}), {})
      }})",
                        axis, other_result));
    return numbers_of(run({x, x})[0]);
  };
  const auto copies = [&] {
    return std::ranges::count(vm::read_module(bytes).kernels, "concat", &vm::KernelCode::name);
  };
  EXPECT_THAT(joined(1, "x"), ElementsAre(7, 10, 14, 20, 15, 22, 30, 44));
  EXPECT_EQ(copies(), 0);
  EXPECT_THAT(joined(1, "b"), ElementsAre(7, 10, 14, 20, 15, 22, 30, 44));
  EXPECT_EQ(copies(), 1);
  EXPECT_THAT(joined(0, "x"), ElementsAre(7, 10, 15, 22, 14, 20, 30, 44));
  EXPECT_EQ(copies(), 1);
}

TEST_F(Compiled, ChecksSizesAsItRuns) {
  compile(R"(
    fn main(x: f32[n], y: f32[2 * n], z: f32[m]) -> f32[m / 2, 2] {
      require(n < 3, "n is too large")
      pairs: f32[m / 2, 2] = reshaped(z)
      return pairs
    })");
  const Tensor two = floats({1, 2});
  EXPECT_THAT(run({floats({1}), two, two})[0].shape(), ElementsAre(1, 2));
  EXPECT_REFUSED(run({two, two, two}), "the input \"y\"");
  EXPECT_REFUSED(run({floats({1, 2, 3}), Tensor(DType::f32, {6}), two}), "n is too large");
  EXPECT_REFUSED(run({floats({1}), two, floats({1, 2, 3})}), "cannot reshape [3] to [1, 2]");
}

TEST_F(Compiled, TakesShapesFromDataAndFromBranches) {
  compile(R"(
    kernel iota() -> (y: i64[k]) { y[i < k] = i }
    fn main(count: i64[], wanted: bool[], x: i64[n]) -> i64[m] {
      y: i64[m] = if wanted {
        size k = count
        iota(k=k)
      } else {
        x
      }
      return y + y
    })");
  const auto call = [&](int64_t count, bool wanted) {
    const Tensor x = tensor_of(DType::i64, {2}, {7, 8});
    return numbers_of(run({scalar(DType::i64, count), scalar(DType::boolean, wanted), x})[0]);
  };
  EXPECT_THAT(call(3, true), ElementsAre(0, 2, 4));
  EXPECT_THAT(call(0, true), ElementsAre());
  EXPECT_THAT(call(-1, false), ElementsAre(14, 16));
  EXPECT_REFUSED(call(-1, true), "cannot be -1");
}

TEST_F(Compiled, RecursesDeeplyButNotForEver) {
  compile(R"(
    fn sum_to(n: i64[]) -> i64[] {
      return if n == 0 { n } else { n + sum_to(n - 1) }
    }
    fn main(n: i64[]) -> i64[] { return sum_to(n) })");
  EXPECT_EQ(run({scalar(DType::i64, 50'000)})[0].get_integer(0), int64_t{50'000} * 50'001 / 2);
  EXPECT_REFUSED(run({scalar(DType::i64, -1)}), "nested more than");
  EXPECT_EQ(run({scalar(DType::i64, 4)})[0].get_integer(0), 10);
}

TEST_F(Compiled, ClosuresKeepWhatTheyCapture) {
  compile(R"(
    fn both(a: f32[n], b: f32[n]) -> (f32[n], f32[n]) { return (a + b, a * b) }
    fn with_square(x: f32[n]) -> (fn(f32[n]) -> (f32[n], f32[n])) {
      return bind(both, x * x)
    }
    fn main(x: f32[n]) -> (f32[n], f32[n]) {
      f = with_square(x)
      first, second = f(x + x)
      return f(first + second)
    })");
  const std::vector<Tensor> outputs = run({floats({1, 2})});
  EXPECT_THAT(numbers_of(outputs[0]), ElementsAre(6, 28));
  EXPECT_THAT(numbers_of(outputs[1]), ElementsAre(5, 96));
  EXPECT_FALSE(Module::from_bytes(bytes).has_function("with_square"));
}

TEST_F(Compiled, RunsTheHostsOwnPassOverTheLoops) {
  const auto store_doubled = [](const Kernel&, LoopKernel loops) {
    for_each_statement(loops, [](Statement& statement) {
      if (auto* write = std::get_if<Write>(&statement.is))
        write->value = write->value + write->value;
    });
    return loops;
  };
  bytes = build_module(parse_program("fn main(x: f32[n]) { return -x }"), host_target(),
                       default_variant, store_doubled);
  EXPECT_THAT(numbers_of(run({floats({1, 2, 3})})[0]), ElementsAre(-2, -4, -6));
}

TEST_F(Compiled, RefusesAPassThatBreaksTheLoops) {
  const auto store_to_input = [](const Kernel&, LoopKernel loops) {
    for_each_statement(loops, [&](Statement& statement) {
      if (auto* write = std::get_if<Write>(&statement.is)) write->buffer = loops.buffers[0].name;
    });
    return loops;
  };
  EXPECT_REFUSED(build_module(parse_program("fn main(x: f32[n]) { return -x }"), host_target(),
                              default_variant, store_to_input),
                 "is an input, so it cannot be written");
}

TEST_F(Compiled, UnrollsTheLoopsThatAPassMarks) {
  const auto one_at_a_time = [](const Kernel& kernel) {
    const Stage& stage = kernel.stages[0];
    return std::vector<SizeVariant>{
        {{.stages = {{.stage = stage.name, .loops = {{stage.inner_axes[0].name}}}}}}};
  };
  for (const std::string extent : {"n", "2", "3", "7"}) {
    int reads = 0;
    const auto mark = [&](const Kernel&, LoopKernel loops) {
      for_each_statement(loops, [](Statement& statement) {
        const auto is_loop = [](const Statement& each) { return std::get_if<For>(&each.is); };
        auto* loop = std::get_if<For>(&statement.is);
        if (loop != nullptr && std::ranges::none_of(loop->body, is_loop)) loop->unroll = 3;
      });
      LoopKernel unrolled = unroll_loops(loops);
      for_each_statement(unrolled, [&](Statement& statement) {
        const auto* let = std::get_if<Let>(&statement.is);
        reads += static_cast<int>(let != nullptr && let->value->op == Op::read);
      });
      return loops;
    };
    bytes = build_module(parse_program("fn main(x: f32[" + extent + "]) { return sum(x) }"),
                         host_target(), one_at_a_time, mark);
    EXPECT_EQ(reads, extent == "2" ? 2 : extent == "3" ? 3 : 4) << extent;
    std::vector<int64_t> powers;
    for (int count = 0; count < 9; powers.push_back(1 << count++)) {
      if (extent != "n" && extent != std::to_string(count)) continue;
      EXPECT_THAT(numbers_of(run({floats(powers)})[0]), ElementsAre((1 << count) - 1)) << extent;
    }
  }
}

TEST_F(Compiled, CallsTheHost) {
  compile(R"(
    fn main(x: f32[n]) -> (f32[k], f32[n]) {
      y = x + x
      host("watch", y)
      returned: f32[k] = host("pick", y)
      filled: f32[n] = host_fill("mark", x)
      return (returned, filled)
    })");
  const Tensor x = floats({1, 2, 3});
  EXPECT_REFUSED(run({x}), "\"watch\", which the host has not registered");
  Numbers watched;
  executor.register_function("watch", [&](auto args, auto&) { watched = numbers_of(args[0]); });
  executor.register_function("pick", [](auto args, auto& results) { results = {args[0]}; });
  executor.register_function("mark", [](auto, auto& results) { results[0].set_float(1, 9); });
  const std::vector<Tensor> outputs = run({x});
  EXPECT_THAT(watched, ElementsAre(2, 4, 6));
  EXPECT_EQ(numbers_of(outputs[0]), watched);
  EXPECT_THAT(numbers_of(outputs[1]), ElementsAre(0, 9, 0));

  executor.register_function("pick", [](auto, auto& results) { results = {scalar(DType::u8, 1)}; });
  EXPECT_REFUSED(run({x}), "but it is u8[]");
  executor.register_function("pick", [](auto, auto&) {});
  EXPECT_REFUSED(run({x}), "gave 0 results, not 1");
}

TEST_F(Compiled, RunsTheRoutines) {
  compile(R"(
    fn main(boxes: f32[1, n, 4], scores: f32[1, 1, n], most: i64[], overlap: f32[], least: f32[])
        -> (i64[kept, 3], i64[1, 1, 2]) {
      rows: i64[kept, 3] = host_suppress(boxes, scores, most, overlap, least, centered=true)
      top: f32[1, 1, 2], places: i64[1, 1, 2] = host_sort(scores, axis=2, descending=true)
      return (rows, places)
    })");
  const auto call = [&](int64_t least) {
    return run({tensor_of(DType::f32, {1, 3, 4}, {0, 0, 4, 4, 1, 0, 4, 4, 9, 9, 2, 2}),
                tensor_of(DType::f32, {1, 1, 3}, {5, 7, 3}), scalar(DType::i64, 9),
                scalar(DType::f32, 0), scalar(DType::f32, least)});
  };
  EXPECT_THAT(numbers_of(call(0)[0]), ElementsAre(0, 0, 1, 0, 0, 2));
  EXPECT_THAT(call(8)[0].shape(), ElementsAre(0, 3));
  EXPECT_THAT(numbers_of(call(0)[1]), ElementsAre(1, 0));
}

constexpr std::string_view dense = R"(
  kernel dense(x: f32[m, 3], const w: f32[2, 3]) -> (y: f32[m, 2]) {
    y[i < m, j < 2] = sum(x[i, r] * w[j, r] for r < 3)
  })";

Schedule packed_rows(const Kernel& kernel, int64_t rows) {
  const Stage& stage = kernel.stages[0];
  return {.stages = {{.stage = stage.name,
                      .loops = {{stage.axes[0].name, rows}, {stage.inner_axes[0].name}},
                      .vector_axis = stage.axes[1].name,
                      .lanes = 4,
                      .packs = {{kernel.inputs[1].name}}}}};
}

TEST_F(Compiled, SizeVariantsShareOnePackingAndTheNearestRuns) {
  const Program program = optimize(parse_program(std::string(dense) + R"(
    fn main(x: f32[rows, 3]) -> f32[rows, 2] {
      w: f32[2, 3] = constant([1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
      return dense(x, w)
    })"),
                                   host_target());
  const auto two_sizes = [](const Kernel& kernel) {
    const std::string size = sizes_of(kernel)[0];
    return std::vector<SizeVariant>{{packed_rows(kernel, 1), {{size, 2}}},
                                    {packed_rows(kernel, 4), {{size, 32}}},
                                    {packed_rows(kernel, 4), {{size, 4}}, true}};
  };
  bytes = build_module(program, host_target(), two_sizes);
  EXPECT_EQ(build_module(program, host_target(), two_sizes).view(), bytes.view());
  vm::Executable executable = vm::read_module(bytes);
  ASSERT_EQ(executable.weights.size(), 1);
  EXPECT_EQ(numbers_of(executable.weights[0])[1], 4);  // Transposed.

  executable.kernels[0].name = "small";
  executable.kernels[1].name = "large";
  bytes = vm::write_module(executable);
  std::string ran;
  executor.set_profiler([&](const KernelEvent& event) { ran = event.name; });
  for (const int64_t rows : {1, 4, 5, 7, 9, 101}) {
    const Tensor y = run({tensor_of(DType::f32, {rows, 3}, std::vector<int64_t>(3 * rows, 1))})[0];
    EXPECT_EQ(ran, rows < 8 && rows != 4 ? "small" : "large");
    EXPECT_EQ(y.get_float(2 * rows - 2), 6);
    EXPECT_EQ(y.get_float(2 * rows - 1), 15);
  }
}

TEST(TrialModule, IsWiredByName) {
  const Kernel kernel = parse_kernel(dense);
  const Module module = Module::from_bytes(
      build_trial_module(kernel, packed_rows(kernel, 2), host_target(), {{"m", 1}}));
  const FunctionSignature& prepare = module.function("prepare");
  const FunctionSignature& main = module.function("main");
  EXPECT_EQ(prepare.inputs[0].name, "w");
  ASSERT_EQ(main.inputs.size(), 2);
  EXPECT_EQ(main.inputs[0].type_text, "f32[1, 3]");
  EXPECT_EQ(main.inputs[1].name, prepare.outputs[0].name);
  Executor executor;
  const Tensor packed =
      executor.run(module, "prepare", {{tensor_of(DType::f32, {2, 3}, {1, 2, 3, 4, 5, 6})}})[0];
  const Tensor x = tensor_of(DType::f32, {1, 3}, {1, 0, 2});
  EXPECT_THAT(numbers_of(executor.run(module, "main", {{x, packed}})[0]), ElementsAre(7, 16));
}

Expr random_size(std::mt19937& random, int depth) {
  if (depth == 0)
    return random() % 2 == 0 ? variable("n") : Expr(static_cast<int>(random() % 9) - 4);
  const Expr a = random_size(random, depth - 1);
  const Expr b = random_size(random, depth - 1);
  const auto pick = [&](std::initializer_list<Op> ops) {
    return ops.begin()[random() % ops.size()];
  };
  const Expr test = binary(pick({Op::equal, Op::not_equal, Op::less, Op::less_equal}), a, b);
  switch (random() % 5) {
    case 0:
      return select(
          binary(pick({Op::bit_and, Op::bit_or, Op::bit_xor}), test, cast(DType::boolean, a)), a,
          b);
    case 1:
      return unary(pick({Op::neg, Op::abs}), a) + cast(DType::i64, ~test);
    default:
      return binary(pick({Op::add, Op::sub, Op::mul, Op::div, Op::mod, Op::trunc_div, Op::trunc_mod,
                          Op::min, Op::max}),
                    a, b);
  }
}

TEST(SizeScope, AgreesWithTheInterpreter) {
  std::mt19937 random(5);
  for (int round = 0; round < 1000; ++round) {
    vm::SizeTable table;
    SizeScope scope(table);
    scope.declare("n");
    const Expr size = random_size(random, 3);
    const int64_t n = round % 7;
    ASSERT_EQ(table.evaluate(scope.translate(size), {&n, 1}), evaluate_size(size, {{"n", n}}))
        << to_text(size) << " at n = " << n;
  }
}

}  // namespace
}  // namespace hone
