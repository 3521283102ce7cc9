#include "compiler/module/caches.h"

#include <gtest/gtest.h>

#include <limits>

#include "compiler/backends/plain.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/module/build_module.h"
#include "compiler/passes/optimize.h"
#include "compiler/schedule/cache_inputs.h"
#include "runtime/state/decoder.h"
#include "runtime/state/session.h"
#include "tests/compiler/programs.h"
#include "tests/fixtures/allocations.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

constexpr std::string_view attention = R"(
  fn main(x: f32[b, n, 2, 4], past: f32[b, 2, p, 4]) -> (y: f32[b, 2, n, 4], present: f32[b, 2, p + n, 4]) {
    rows = permute_dims(x, axes=[0, 2, 1, 3])
    all = concat(past, rows * 2.0, axis=2)
    scores = softmax(matmul(rows, permute_dims(all, axes=[0, 1, 3, 2])), axis=-1)
    return matmul(scores, all), all
  })";

/// Runs a program of one input and one state in a session, beside the interpreter.
class InSession : public testing::Test {
 protected:
  void compile(std::string_view text, int64_t capacity = 12) {
    program = parse_program(text);
    const Program optimized = optimize(program, host_target());
    has_cache = !find_caches(optimized, 1).writes.empty();
    module = Module::from_bytes(build_module(optimized, host_target(), [](const Kernel& kernel) {
      return std::vector<SizeVariant>{{quick_schedule(kernel, host_target())}};
    }));
    session.emplace(*module, capacity);
    state = tensor_for(1, {{"p", 0}});
  }

  Tensor tensor_for(size_t parameter, Bindings sizes) {
    sizes.emplace("b", 2);
    const TensorType& type = find_function(program, "main")->parameters[parameter].type;
    return random_tensor(bind_sizes(type, sizes), random);
  }

  void expect_step(int64_t rows) {
    const Tensor x = tensor_for(0, {{"n", rows}});
    const std::vector<Tensor> expected = interpret(program, {x, *state});
    EXPECT_TRUE(are_close(executor.run(*module, "main", {{x, *state}}), expected));
    EXPECT_TRUE(are_close(session->run(executor, {{x}}), {expected[0]}));
    EXPECT_TRUE(are_close({session->get("past")}, {expected[1]}));
    state = expected[1];
  }

  void expect_steps() {
    for (const int64_t rows : {3, 1, 1, 4}) expect_step(rows);
  }

  std::mt19937 random{1};
  Program program;
  bool has_cache = false;
  std::optional<Module> module;
  std::optional<Session> session;
  std::optional<Tensor> state;
  Executor executor{2};
};

TEST(Caches, AreKnownFromTheKernelsThatReadThem) {
  const Program program = optimize(parse_program(attention), host_target());
  const Caches caches = find_caches(program, 1);
  ASSERT_FALSE(caches.readers.empty());
  for (const auto& [call, reader] : caches.readers) {
    std::set<std::string> lengthened;
    for (const Input& input : reader.inputs) {
      if (input.type != call->kernel.type_of(input.name)) lengthened.insert(input.name);
    }
    EXPECT_EQ(cache_inputs(reader), lengthened);
    EXPECT_TRUE(cache_inputs(call->kernel).empty());
  }
}

TEST_F(InSession, ACacheGrowsInPlaceAndNoKernelReadsPastItsEnd) {
  compile(attention);
  ASSERT_TRUE(session->has_only_caches());
  const Tensor stale(DType::f32, {2, 2, 12, 4});
  std::ranges::fill(stale.elements<float>(), std::numeric_limits<float>::quiet_NaN());
  session->set("past", stale);
  session->truncate(0);
  expect_steps();
  EXPECT_EQ(session->length(), 9);

  std::vector<std::string> called;
  executor.set_profiler([&](const KernelEvent& event) { called.emplace_back(event.name); });
  session->feed(executor, {{tensor_for(0, {{"n", 1}})}});
  EXPECT_THAT(called, testing::ElementsAre(testing::EndsWith("_in_place")));
}

TEST_F(InSession, AContextPastTheCapacityLosesNothing) {
  compile(attention, 5);
  expect_step(3);
  EXPECT_REFUSED(session->run(executor, {{tensor_for(0, {{"n", 3}})}}),
                 "would grow to 6, past the session's capacity of 5");
  EXPECT_REFUSED(session->set("past", tensor_for(1, {{"p", 6}})), "capacity of 5");
  EXPECT_REFUSED(session->set("past", Tensor(DType::f32, {2, 3, 1, 4})), "must be f32[b, 2, p, 4]");
  EXPECT_REFUSED(session->truncate(4), "of length 3 to 4");
  expect_step(2);
  session->reset();
  state = tensor_for(1, {{"p", 0}});
  expect_step(5);
}

TEST_F(InSession, ASteadyStepAllocatesNothing) {
  compile(attention, 40);
  const std::vector inputs{tensor_for(0, {{"n", 1}})};
  session->run(executor, {{tensor_for(0, {{"n", 20}})}});
  const std::vector<Tensor> outputs = session->run(executor, inputs);
  const int64_t before = allocations;
  for (int step = 0; step < 10; ++step) session->run_into(executor, inputs, outputs);
  EXPECT_EQ(allocations, before);
}

TEST_F(InSession, RowsThatADenseKernelWouldMergeStayApart) {
  compile(R"(
    fn main(x: f32[b, n, 4], past: f32[b, p, 4]) -> (y: f32[b, 4], present: f32[b, p + n, 4]) {
      all = concat(past, x, axis=1)
      return sum(all, axis=1) + sum(past, axis=1), all
    })");
  EXPECT_TRUE(has_cache);
  expect_steps();
}

TEST_F(InSession, ABranchMayMakeTheCacheAnew) {
  compile(R"(
    fn main(x: f32[b, n, 4], past: f32[b, p, 4]) -> (y: f32[b, 4], present: f32[b, m, 4]) {
      y: f32[b, 4], next: f32[b, m, 4] = if n < 3 {
        all = concat(past, x, axis=1)
        (sum(all, axis=1), all)
      } else {
        (sum(x, axis=1), x * 3.0)
      }
      return y, next
    })");
  EXPECT_TRUE(has_cache);
  expect_steps();
  expect_step(2);
  EXPECT_EQ(session->length(), 6);
}

TEST_F(InSession, StateThatMustBeDenseIsCopied) {
  compile(R"(
    fn main(x: f32[b, n, 4], past: f32[b, p, 4]) -> (y: f32[b * (p + n) * 4], present: f32[b, p + n, 4]) {
      all = concat(past, x, axis=1)
      flat: f32[b * (p + n) * 4] = reshaped(all)
      return flat + sum(all), all
    })");
  EXPECT_FALSE(has_cache);
  expect_steps();
  EXPECT_REFUSED(session->run(executor, {{tensor_for(0, {{"n", 4}})}}), "capacity of 12");
  EXPECT_REFUSED(session->truncate(2), "only caches");
  expect_step(3);
}

TEST_F(InSession, AnyPairIsCarriedFromZeros) {
  compile(R"(
    fn main(x: f32[b, 4], past: f32[b, 4], gain: f32) -> (y: f32[b, 4], present: f32[b, 4]) {
      next = past * gain + x
      return next, next
    })");
  Session carried(*module, 1, {{"past", "present"}, {"gain"}});
  const Tensor x = tensor_for(0, {});
  EXPECT_REFUSED(carried.run(executor, {{x}}), "set the session's \"gain\"");
  const Tensor gain(DType::f32, {});
  gain.set_float(0, 2);
  carried.set("gain", gain);
  for (const float times : {1.0F, 3.0F, 7.0F})
    EXPECT_FLOAT_EQ(carried.run(executor, {{x}})[0].get_float(5), times * x.get_float(5));
  EXPECT_REFUSED(Session(*module, 1, {{"past", "later"}}), "no output \"later\"");
  EXPECT_REFUSED(Session(*module, 1, {{"gain", "y"}}), "cannot become the input");
  EXPECT_REFUSED(Session(*module, 1, {{"x", "y"}, {"past", "y"}}), "in two pairs");
}

TEST(Tokens, MustFitTheModelsType) {
  const Tensor tokens(DType::i64, {1, 2});
  tokens.set_integer(0, 7);
  tokens.set_integer(1, (int64_t{1} << 32) + 1);
  EXPECT_EQ(state::token_columns(tokens, 0, 1, DType::i32).get_integer(0), 7);
  EXPECT_REFUSED(state::token_columns(tokens, 0, 2, DType::i32), "4294967297 does not fit");
}

}  // namespace
}  // namespace hone
