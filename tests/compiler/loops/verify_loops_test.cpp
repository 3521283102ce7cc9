#include "compiler/loops/verify_loops.h"

#include <gmock/gmock.h>

#include "tests/compiler/loops/small_loops.h"

namespace hone {
namespace {

using namespace small_loops;
using testing::HasSubstr;
using Cases = std::vector<std::pair<LoopKernel, std::string>>;

const Expr a = named("a");
const Expr i = variable("i");
const Expr four = broadcast(one, 4);

void expect_faults(const Cases& cases) {
  for (const auto& [kernel, fault] : cases)
    EXPECT_THAT(verify_loops(kernel).value_or("no fault"), HasSubstr(fault)) << to_text(kernel);
}

LoopKernel changed(LoopKernel kernel, const std::function<void(LoopKernel&)>& change) {
  change(kernel);
  return kernel;
}

/// A statement that evaluates an operation which no checked constructor would make.
LoopKernel computing(Op op, DType dtype, int lanes, std::vector<Expr> args) {
  const Expr value({.op = op, .dtype = dtype, .lanes = lanes, .args = std::move(args)});
  return on_cpu({{Let{named("a", dtype, lanes), value}}});
}

TEST(VerifyLoops, AcceptsValidLoops) {
  const Body sum{
      {Assign{a, one}}, {For{i, n, {{Assign{a, a + element("x", i)}}}}}, {Write{"y", task, a}}};
  EXPECT_EQ(verify_loops(on_cpu(sum)), std::nullopt);
  const Body exchange{{Branch{less(thread, 3), {{Write{"tile", thread, one}}}}}, {Barrier{}}};
  const Statement loop{For{i, n - task, exchange}};
  EXPECT_EQ(verify_loops(on_gpu({{Branch{less(element("x", task), one), {loop}}}})), std::nullopt);
}

TEST(VerifyLoops, SaysWhereTheFaultIs) {
  EXPECT_EQ(verify_loops(on_cpu({{For{i, n, {{Write{"x", i, one}}}}}})),
            "`x` is an input, so it cannot be written, in `x[i] = 1.0` of phase 0");
}

TEST(VerifyLoops, FindsNamesThatAreNotDefinedOnceBeforeUse) {
  const Statement define{Let{a, one}};
  const Statement set{Assign{a, one}};
  const Statement use{Write{"y", 0, a}};
  const Expr test = less(task, 1);
  expect_faults({
      {on_cpu({use, define}), "`a` is not defined here"},
      {on_cpu({{Let{a, a + one}}}), "`a` is not defined here"},
      {on_cpu({{Branch{test, {define}}}, use}), "`a` is not defined here"},
      {on_cpu({{Branch{test, {set}, {use}}}}), "`a` is not defined here"},
      {on_cpu({{For{i, n}}, {Write{"y", i, one}}}), "`i` is not defined here"},
      {on_cpu({{For{i, i}}}), "`i` is not defined here"},
      {on_cpu({define, define}), "`a` is defined twice"},
      {on_cpu({{Branch{test, {define}, {define}}}}), "`a` is defined twice"},
      {on_cpu({set, define}), "`a` is defined twice"},
      {on_cpu({{For{n, 3}}}), "`n` is defined twice"},
      {on_cpu({define, set}), "`a` is no register"},
      {on_cpu({{Let{one, one}}}), "only a variable can be defined"},
      {on_gpu({{Branch{test, {set}}}, set}), "outside the body that it belongs to"},
      {changed(on_cpu({}), [](LoopKernel& k) { k.phases[0].count = task; }),
       "`task` is not defined here, in phase 0"},
      {changed(on_cpu({define}), [&](LoopKernel& k) { k.phases.push_back({task, 1, {use}}); }),
       "of phase 1"},
  });
}

TEST(VerifyLoops, FindsStatementsWhoseTypesOrLanesDisagree) {
  const Expr eight_bools = broadcast(boolean(true), 8);
  expect_faults({
      {on_cpu({{Let{a, n}}}), "`a` is f32, not i64"},
      {on_cpu({{Let{a, four}}}), "`a` is f32, not f32x4"},
      {on_cpu({{Let{a, one}}, {Write{"y", variable("a"), one}}}), "`a` is f32, not i64"},
      {on_cpu({{Assign{a, one}}, {Assign{named("a", DType::f32, 4), four}}}), "not f32x4"},
      {on_cpu({{For{named("i", DType::i32), n}}}), "`i` is i32, not i64"},
      {on_cpu({{For{a, one}}}), "a count or an offset is not"},
      {on_cpu({{Branch{n}}}), "the condition is not a bool"},
      {on_cpu({{FailIf{one}}}), "the condition is not a bool"},
      {on_cpu({{Write{"y", one, one}}}), "the index is not"},
      {on_cpu({{Write{"y", lane_index(DType::i64, 8), four}}}), "the index is not"},
      {on_cpu({{Write{"y", 0, four, eight_bools}}}), "the mask is not"},
      {on_cpu({{Prefetch{"x", 0, 7}}}), "the level of cache"},
  });
}

TEST(VerifyLoops, FindsOperationsThatLoopsCannotHave) {
  const Expr half = float_constant(DType::f16, 1);
  const Expr eight_bools = broadcast(boolean(true), 8);
  expect_faults({
      {computing(Op::add, DType::f32, 4, {four, one}), "`add` cannot make f32x4 from (f32x4, f32)"},
      {computing(Op::add, DType::f32, 1, {one, n}), "`add` cannot make"},
      {computing(Op::neg, DType::f32, 1, {one, one}), "`neg` cannot make"},
      {computing(Op::less, DType::boolean, 1, {four, four}), "`less` cannot make"},
      {computing(Op::select, DType::f32, 4, {eight_bools, four, four}), "`select` cannot make"},
      {computing(Op::fma, DType::i64, 1, {n, n, n}), "`fma` cannot make"},
      {computing(Op::cast, DType::i32, 1, {four}), "`cast` cannot make"},
      {computing(Op::bitcast, DType::i64, 1, {one}), "`bitcast` cannot make"},
      {computing(Op::broadcast, DType::f32, 8, {four}), "`broadcast` cannot make"},
      {computing(Op::shuffle, DType::f32, 2, {four, four, 0, 8}), "`shuffle` cannot make"},
      {on_cpu({{Write{"y", 0, read("x", DType::f32, 4, 0, {.vector = eight_bools})}}}),
       "`read` cannot make"},
      {computing(Op::exp, DType::f32, 1, {one}), "loops have no `exp`"},
      {computing(Op::max, DType::f32, 1, {one, one}), "loops have no `max` of f32"},
      {on_cpu({{Write{"y", 0, load("x", DType::f32, {0})}}}), "loops have no `load`"},
      {computing(Op::add, DType::f16, 1, {half, half}), "computes in a 16-bit float"},
  });
}

TEST(VerifyLoops, FindsMisusedBuffers) {
  const auto with_buffer = [](const std::string& name, Buffer::Scope scope, const Expr& elements) {
    return changed(on_cpu({}), [&](LoopKernel& k) {
      k.buffers.insert(k.buffers.begin(), {name, scope, DType::f32, elements});
    });
  };
  expect_faults({
      {on_cpu({{Write{"z", 0, one}}}), "there is no buffer `z`"},
      {on_cpu({{Let{a, element("tile", 0)}}}), "there is no buffer `tile`"},
      {on_cpu({{Prefetch{"z", 0}}}), "there is no buffer `z`"},
      {on_cpu({{Write{"x", 0, one}}}), "`x` is an input"},
      {on_cpu({{Write{"y", 0, n}}}), "`y` holds f32, not i64"},
      {on_cpu({{Let{i, read("x", DType::i64, 1, 0)}}}), "`x` holds f32, not i64"},
      {with_buffer("x", Buffer::Scope::input, 1), "`x` is declared twice"},
      {with_buffer("z", Buffer::Scope::input, i), "`i` is not defined"},
      {with_buffer("z", Buffer::Scope::scratch, 1), "an argument comes after scratch"},
      {changed(on_cpu({}), [](LoopKernel& k) { k.buffers[1].scope = Buffer::Scope::shared; }),
       "belongs to no block"},
      {changed(on_gpu({}), [](LoopKernel& k) { k.phases[0].block->shared[0].elements = n; }),
       "of a fixed size"},
      {changed(on_cpu({}), [](LoopKernel& k) { k.phases[0].runs_if = FlagTest{"y"}; }),
       "the flag `y` is not scratch"},
      {changed(on_cpu({}),
               [](LoopKernel& k) { k.phases[0].count = cast(DType::i64, element("x", 0)); }),
       "the number of tasks cannot depend on `x`"},
  });
}

TEST(VerifyLoops, FindsBarriersThatSomeThreadsMiss) {
  const Statement barrier{Barrier{}};
  const std::string missed = "may not reach this barrier";
  expect_faults({
      {on_cpu({barrier}), "only a GPU has barriers"},
      {on_gpu({{Branch{less(thread, 3), {barrier}}}}), missed},
      {on_gpu({{Branch{less(thread, 3), {}, {{For{i, 2, {barrier}}}}}}}), missed},
      {on_gpu({{For{i, thread, {barrier}}}}), missed},
      {on_gpu({{Let{a, element("x", thread)}}, {Branch{less(a, one), {barrier}}}}), missed},
      {on_gpu({{Assign{i, 0}},
               {Branch{less(thread, 3), {{Assign{i, 1}}}}},
               {For{variable("j"), i, {barrier}}}}),
       missed},
  });
}

TEST(VerifyLoops, FindsWhatNoGpuEmitterTranslates) {
  expect_faults({
      {on_gpu({{Prefetch{"x", 0}}}), "a GPU has no prefetch"},
      {on_gpu({{Write{"y", 0, four, broadcast(boolean(true), 4)}}}), "a GPU has no masked"},
      {on_gpu({{Let{a, read("x", DType::f32, 1, 0, {less(0, n)})}}}), "a GPU has no guarded read"},
  });
}

}  // namespace
}  // namespace hone
