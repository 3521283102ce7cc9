#include "examples/accelerator/queues.h"

#include "examples/accelerator/tiling.h"

namespace npu {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Convolution small_convolution() {
  const Window window{.inputs = 8, .outputs = 8, .taps = 3, .start = -1};
  return {.rows = window,
          .columns = window,
          .in_channels = 64,
          .out_channels = 32,
          .steps = {{Vector::Op::read_tile}}};
}

TEST(Queues, CountTheCyclesOfAWorkedProgram) {
  // 16 + 2 * 32 cycles of loading, 10 of products and 3 in the vector unit. The clearing overlaps.
  const Program program{
      {Dma{.pad = Pad::weights, .pitch = 1, .rows = 2, .columns = 256}, signals_next},
      {Clear{0, 5}},
      {Product{.loops = {{{10}}}}, waits_for_previous | signals_next},
      {Vector{.pixels = 3, .blocks = 1, .step_count = 1}, waits_for_previous}};
  const Timeline timeline = play_queues(program);
  EXPECT_EQ(timeline.cycles, 93);
  EXPECT_EQ(timeline.product_cycles, 10);
}

TEST(Queues, OverlapLoadsWithProductsGivenTwoSlots) {
  const Timeline one = play_queues(generate(small_convolution(), {4, 8, 2, 1, 1, 1}));
  const Timeline two = play_queues(generate(small_convolution(), {4, 8, 2, 1, 2, 2}));
  EXPECT_EQ(one.product_cycles, 8 * 8 * 9 * 4 * 2);
  EXPECT_EQ(two.product_cycles, one.product_cycles);
  EXPECT_LT(two.cycles, one.cycles * 3 / 4);
}

TEST(Queues, NeedEveryWaitOfAGeneratedProgram) {
  const Program right = generate(small_convolution(), {2, 8, 2, 2, 2, 2});
  int waits = 0;
  for (size_t i = 0; i < right.size(); ++i) {
    if ((right[i].tokens & (waits_for_previous | waits_for_next)) == 0) continue;
    Program wrong = right;
    wrong[i].tokens &= signals_previous | signals_next;
    EXPECT_THAT([&] { play_queues(wrong); },
                ThrowsMessage<std::runtime_error>(HasSubstr("missing dependency")))
        << to_text(right[i]);
    ++waits;
  }
  EXPECT_EQ(waits, 8 + 6 + 4 + 2);
}

TEST(Queues, ReportADeadlockAndABadAddress) {
  EXPECT_THAT([] { play_queues({{Clear{0, 1}, waits_for_previous}}); },
              ThrowsMessage<std::runtime_error>(HasSubstr("deadlock")));
  EXPECT_THAT([] { play_queues({{Clear{2047, 2}}}); },
              ThrowsMessage<std::runtime_error>(HasSubstr("reaches outside the sums")));
}

}  // namespace
}  // namespace npu
