#include <gmock/gmock.h>

#include <array>

#include "compiler/kernel/kernel.h"
#include "compiler/loops/passes/allocate_scratch.h"
#include "compiler/loops/passes/double_buffer.h"
#include "compiler/loops/passes/flag_failures.h"
#include "compiler/loops/passes/narrow_indices.h"
#include "compiler/loops/passes/run_passes.h"
#include "compiler/loops/verify_loops.h"
#include "tests/compiler/loops/small_loops.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

using namespace small_loops;
using testing::HasSubstr;

const Expr a = named("a");
const Expr s = variable("s");

std::string verified_text(const LoopKernel& kernel) {
  EXPECT_EQ(verify_loops(kernel), std::nullopt);
  return to_text(kernel);
}

TEST(DoubleBuffer, FetchesTheNextStepBeforeUsingThisOne) {
  const Body step{{Let{a, element("x", s * 32 + thread)}},
                  {Write{"tile", thread + 4, a}},
                  {Barrier{}},
                  {Write{"y", s, element("tile", 5)}},
                  {Barrier{}}};
  const LoopKernel before =
      on_gpu({{For{.counter = s, .count = n, .body = step, .double_buffers = true}}});
  EXPECT_EQ(verified_text(double_buffer(before)), R"(input x: f32[n]
output y: f32[n]
shared tile: f32[128]
launch task < 8, thread < 32 {
  if 0 < n {
    let a.first: f32 = x[0 * 32 + thread]
    tile[thread + 4] = a.first
    barrier
  }
  for s < n {
    let s.next: i64 = min(s + 1, max(n - 1, 0))
    let a: f32 = x[s.next * 32 + thread]
    let tile.used: i64 = s % 2 * 64
    y[s] = tile[tile.used + 5]
    let tile.filled: i64 = (s + 1) % 2 * 64
    tile[thread + tile.filled + 4] = a
    barrier
  }
}
)");

  const LoopKernel unmarked = on_gpu({{For{s, n, step}}});
  EXPECT_EQ(to_text(double_buffer(unmarked)), to_text(unmarked));
}

TEST(DoubleBuffer, DropsTheTestsThatCannotFailInTheFirstStep) {
  const Expr steps = variable("steps");
  const Expr row = variable("row");
  const Expr data = variable("data");
  const Body step{{Let{row, minimum(s * 32 + thread, 40)}},
                  {Let{data, cast(DType::i64, element("x", row / 32))}},
                  {Let{a, element("x", maximum(data, s))}},
                  {Write{"tile", thread, a}},
                  {Barrier{}},
                  {Write{"y", s, element("tile", 5)}},
                  {Barrier{}}};
  const LoopKernel before =
      on_gpu({{Let{steps, 8 - task}},
              {For{.counter = s, .count = steps, .body = step, .double_buffers = true}}});
  EXPECT_THAT(verified_text(double_buffer(before)), HasSubstr(R"(
  let steps: i64 = 8 - task
  let row.first: i64 = thread
  let data.first: i64 = i64(x[0])
  let a.first: f32 = x[max(data.first, 0)]
)"));
}

TEST(NarrowIndices, KeepsWideOnlyWhatMayNotFit) {
  const std::string text = verified_text(narrow_indices(
      on_gpu({{Let{variable("small"), task * 32 + thread}}, {Let{variable("large"), n * 2}}})));
  EXPECT_THAT(text, HasSubstr("let small: i32 = task * i32(32) + thread\n"));
  EXPECT_THAT(text, HasSubstr("let large: i64"));
}

TEST(FlagFailures, LetsAFailedThreadReachTheBarrier) {
  const std::string text =
      verified_text(flag_failures(on_gpu({{FailIf{less(n, thread)}}, {Barrier{}}})));
  EXPECT_THAT(text, HasSubstr("scratch failed.: i32[1]\n"));
  EXPECT_THAT(text, HasSubstr("  if n < thread {\n    failed.[0] = i32(1)\n  }\n  barrier\n"));
  EXPECT_EQ(flag_failures(on_gpu({})).buffers.size(), 2);
}

TEST(AllocateScratch, OverlapsOnlyTheBuffersOfDifferentParts) {
  LoopKernel kernel = on_cpu({{Write{"flag", 0, integer_constant(DType::i32, 1)}}});
  kernel.buffers.push_back({"flag", Buffer::Scope::scratch, DType::i32, 1});
  for (const char* name : {"unused", "first", "second", "other"})
    kernel.buffers.push_back({name, Buffer::Scope::scratch, DType::f32, 17});
  for (const std::string name : {"first", "second", "other"})
    kernel.phases.push_back(
        {task, 1, {{Write{name, 0, one}}}, {}, FlagTest{"flag", name != "other"}});

  const LoopKernel allocated = allocate_scratch(kernel);
  std::vector<int64_t> offsets;
  for (const Buffer& buffer : allocated.buffers) {
    if (buffer.offset) offsets.push_back(buffer.offset->as_integer().value());
  }
  EXPECT_THAT(offsets, testing::ElementsAre(0, 320, 64, 192, 64));
  EXPECT_EQ(allocated.scratch_bytes.as_integer(), 448);
}

LoopKernel lose_the_output(const LoopKernel& kernel) {
  LoopKernel result = kernel;
  result.buffers.pop_back();
  return result;
}

TEST(RunPasses, AlwaysVerifiesAndForAnObserverNamesTheFaultyPass) {
  const auto passes =
      std::to_array<NamedPass>({{"lose", lose_the_output}, {"allocate", allocate_scratch}});
  const LoopKernel loops = on_cpu({{Write{"y", 0, one}}});
  EXPECT_THROW(run_passes(loops, passes, {}), BrokenInvariant);
  EXPECT_THAT([&] { run_passes(loops, passes, [](std::string_view, const LoopKernel&) {}); },
              testing::ThrowsMessage<BrokenInvariant>(HasSubstr("after lose, there is no buffer")));
}

TEST(RunUserPass, RefusesLoopsThatAreInvalidOrAreCalledDifferently) {
  const auto run = [](const std::function<void(LoopKernel&)>& change) {
    const LoopPass pass = [&](const Kernel&, LoopKernel loops) {
      change(loops);
      return loops;
    };
    run_user_pass(pass, Kernel{"dense"}, on_cpu({{Let{a, one}}, {Write{"y", 0, a}}}));
  };
  EXPECT_NO_THROW(
      run([](LoopKernel& k) { k.buffers.push_back({"t", Buffer::Scope::thread, DType::f32, n}); }));
  EXPECT_REFUSED(run([](LoopKernel& k) { std::swap(k.phases[0].body[0], k.phases[0].body[1]); }),
                 "your pass broke the loops of dense: `a` is not defined here, in `y[0] = a`");
  EXPECT_REFUSED(run([](LoopKernel& k) { k.buffers[0].scope = Buffer::Scope::output; }),
                 "changed the arguments");
  EXPECT_REFUSED(run([](LoopKernel& k) { k.buffers.clear(); }), "changed the arguments");
  EXPECT_REFUSED(run([](LoopKernel& k) { k.sizes.emplace_back("m"); }), "or the sizes");
  EXPECT_REFUSED(run([](LoopKernel& k) { k = on_gpu({}); }), "only a GPU has");
}

}  // namespace
}  // namespace hone
