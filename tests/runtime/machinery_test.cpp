#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>

#include "runtime/devices/cpu/routines.h"
#include "runtime/devices/cpu/thread_pool.h"
#include "runtime/vm/arena.h"
#include "runtime/vm/sizes.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

using testing::ElementsAre;

template <typename Body>
void run(ThreadPool& pool, int64_t count, Body body) {
  pool.run(
      count,
      [](void* context, int64_t task, int thread) { (*static_cast<Body*>(context))(task, thread); },
      &body);
}

TEST(ThreadPool, RunsEachTaskOnceAndNeverSharesAThreadNumber) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<int>> inside(threads);
    std::mt19937 random(threads);
    for (int round = 0; round < 300; ++round) {
      std::vector<int> runs(round % 50 == 49 ? 10'007 : random() % 12);
      run(pool, std::ssize(runs), [&](int64_t task, int thread) {
        runs[task] += ++inside.at(thread);
        --inside.at(thread);
      });
      ASSERT_THAT(runs, testing::Each(1)) << threads << " threads, round " << round;
    }
  }
}

TEST(ThreadPool, SleepingWorkersWakeAndStealFromAStuckThread) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> finished = 0;
  run(pool, 10, [&](int64_t task, int) {
    while (task == 0 && finished < 9) std::this_thread::yield();
    ++finished;
  });
  EXPECT_EQ(finished, 10);
}

TEST(Arena, PrefersTheGapFreedLast) {
  vm::Arena arena;
  arena.allocate(1 << 12);
  std::vector<vm::Arena::Block> blocks(5);
  for (vm::Arena::Block& block : blocks) block = arena.allocate(100);
  std::byte* const third = blocks[2].data();
  std::byte* const first = blocks[0].data();
  blocks[0] = {};
  blocks[2] = {};
  EXPECT_EQ(arena.allocate(128).data(), third);
  blocks[1] = {};
  EXPECT_EQ(arena.allocate(3 * 128).data(), first);
}

TEST(Arena, KeepsLiveBlocksApartAndIntactAsItGrows) {
  vm::Arena arena;
  std::mt19937 random(1);
  struct Live {
    vm::Arena::Block block;
    std::string contents;
  };
  std::vector<Live> live(20);
  for (int step = 0; step < 3000; ++step) {
    Live& slot = live[random() % live.size()];
    if (slot.block) {
      ASSERT_EQ(std::string(reinterpret_cast<char*>(slot.block.data()), slot.contents.size()),
                slot.contents);
    }
    if (step % 7 == 0) {
      slot = live[random() % live.size()];
      continue;
    }
    slot.contents.assign(random() % (step + 1), static_cast<char>(step));
    slot.block = arena.allocate(std::ssize(slot.contents));
    ASSERT_EQ(reinterpret_cast<uintptr_t>(slot.block.data()) % buffer_alignment, 0);
    slot.contents.copy(reinterpret_cast<char*>(slot.block.data()), slot.contents.size());
  }
  EXPECT_LT(arena.peak_bytes(), 2 * 20 * 3000);
}

TEST(Sizes, DivideAsKernelsDoAndRefuseOverflow) {
  const auto compute = [](vm::SizeOp op, int64_t a, int64_t b) {
    const vm::SizeTable table{{},
                              {{vm::SizeOp::constant, a}, {vm::SizeOp::constant, b}, {op, 0, 1}}};
    return table.evaluate(2, {});
  };
  EXPECT_EQ(compute(vm::SizeOp::div, -7, 2), -4);
  EXPECT_EQ(compute(vm::SizeOp::div, 7, -2), -4);
  EXPECT_EQ(compute(vm::SizeOp::trunc_div, -7, 2), -3);
  EXPECT_EQ(compute(vm::SizeOp::mod, -7, 2), 1);
  EXPECT_EQ(compute(vm::SizeOp::mod, 7, -2), -1);
  EXPECT_EQ(compute(vm::SizeOp::div, 7, 0), 0);
  EXPECT_REFUSED(compute(vm::SizeOp::mul, int64_t{1} << 40, int64_t{1} << 40), "too large");
}

Tensor tensor_of(DType dtype, std::vector<int64_t> shape, const std::vector<double>& values) {
  Tensor tensor(dtype, std::move(shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (is_float(dtype)) {
      tensor.set_float(i, values[i]);
    } else {
      tensor.set_integer(i, static_cast<int64_t>(values[i]));
    }
  }
  return tensor;
}

std::vector<int64_t> integers(const Tensor& tensor) {
  return {tensor.elements<int64_t>().begin(), tensor.elements<int64_t>().end()};
}

TEST(Routines, SortIsStableWithNanOnTop) {
  const Tensor input = tensor_of(DType::f32, {6}, {0.0, NAN, -2, -0.0, INFINITY, -1});
  const Tensor values(DType::f32, {6});
  const Tensor positions(DType::i64, {6});
  ThreadPool pool(1);
  sort_along(input, 0, false, values, positions, pool);
  EXPECT_THAT(integers(positions), ElementsAre(2, 5, 0, 3, 4, 1));
  sort_along(input, 0, true, values, positions, pool);
  EXPECT_THAT(integers(positions), ElementsAre(1, 4, 0, 3, 5, 2));
}

TEST(Routines, SortKeepsTheTopOfAnOuterAxis) {
  const Tensor input = tensor_of(DType::i64, {3, 2}, {-5, 9, 7, -8, 6, 10});
  const Tensor values(DType::i64, {2, 2});
  const Tensor positions(DType::i64, {2, 2});
  ThreadPool pool(1);
  sort_along(input, 0, true, values, positions, pool);
  EXPECT_THAT(integers(values), ElementsAre(7, 10, 6, 9));
  EXPECT_THAT(integers(positions), ElementsAre(1, 2, 2, 0));
  EXPECT_REFUSED(sort_along(values, 0, true, input, input, pool), "first 3 of 2");
}

TEST(Routines, SuppressionDropsOverlapsWithinAClass) {
  // The second box has its corners swapped, and shares 3/5 of its union with the first.
  const Tensor boxes = tensor_of(DType::f32, {1, 3, 4}, {0, 0, 1, 4, 1, 5, 0, 1, 0, 9, 1, 10});
  const Tensor scores = tensor_of(DType::f32, {1, 2, 3}, {0.5, 0.9, 0.3, 0.8, 0.7, 0.1});
  EXPECT_THAT(integers(suppress_overlaps(boxes, scores, {5, 0.5, 0.2}, false)),
              ElementsAre(0, 0, 1, 0, 0, 2, 0, 1, 0));
  EXPECT_THAT(integers(suppress_overlaps(boxes, scores, {2, 0.7, 0.6}, false)),
              ElementsAre(0, 0, 1, 0, 1, 0, 0, 1, 1));
  EXPECT_THAT(suppress_overlaps(boxes, scores, {0, 0.5, 0}, false).shape(), ElementsAre(0, 3));
}

}  // namespace
}  // namespace hone
