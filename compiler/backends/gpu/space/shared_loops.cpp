#include "compiler/backends/gpu/space/knobs.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/backends/gpu/space/schedulers.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/loops/gpu_launch.h"
#include "compiler/loops/math/arithmetic.h"

// A thread's 8 by 8 tile is four pieces of 4 by 4, a warp's width apart, so that a warp reads
// neighbouring vectors of shared memory and no two of its threads meet in a bank:
//
//     block i/128, block j/128, r/8, thread i/32, thread j/64, i/16, j/32, thread i/4, thread j/4
namespace hone::gpu {
namespace {

using enum Loop::Role;

struct Tiling {
  Pair block;
  Pair thread;
  int64_t depth;
  int64_t slices;  ///< Of the depth, each for other threads.
  int64_t buffers;

  int64_t threads_along(size_t side) const { return block[side] / thread[side]; }
  int64_t threads() const { return threads_along(0) * threads_along(1) * slices; }
};

struct SharedScheduler {
  std::string stage;
  Gpu gpu;
  int64_t element_bytes = 0;
  std::string batch;
  std::array<std::string, 2> sides;
  int64_t value_count = 1;
  Knob<Pair> block_tile, thread_tile;
  Knob<int64_t> depth, buffers, slices, parts, warp_columns;
  Knob<std::string> order;
  Knob<std::vector<Pack>> packs;

  int64_t shared_bytes(const Tiling& t) const {
    constexpr int64_t padding_bytes = widest_vector_bytes;
    const int64_t row_bytes = (t.block[0] + t.block[1]) * element_bytes + 2 * padding_bytes;
    const int64_t exchange = t.slices > 1 ? t.block[0] * t.block[1] * t.slices * element_bytes : 0;
    return t.buffers * t.depth * row_bytes + exchange + 3 * padding_bytes;
  }

  Tiling fit(Tiling t) const {
    const int64_t most_threads = std::min(gpu.block_threads, 512);
    const int64_t most_results = 512 / std::max<int64_t>(element_bytes, 4);
    const auto larger = [](const Pair& pair) -> size_t { return pair[0] > pair[1] ? 0 : 1; };
    const auto results = [&] { return t.thread[0] * t.thread[1]; };
    while (results() > most_results) t.thread[larger(t.thread)] /= 2;
    for (;;) {
      for (const size_t side : {0, 1}) t.thread[side] = std::min(t.thread[side], t.block[side]);
      t.slices = std::min(t.slices, t.depth);
      const bool is_crowded = t.threads() > most_threads;
      if (!is_crowded && shared_bytes(t) <= gpu.shared_limit()) break;
      if (t.slices > 1) {
        t.slices /= 2;
      } else if (is_crowded && 2 * results() <= most_results) {
        t.thread[larger({t.threads_along(0), t.threads_along(1)})] *= 2;
      } else if (!is_crowded && t.depth > vector_run) {
        t.depth /= 2;
      } else {
        t.block[larger(t.block)] /= 2;
      }
    }
    while (t.threads() < std::min<int64_t>(gpu.warp, within(most_threads)) && results() > 1)
      t.thread[larger(t.thread)] /= 2;
    return t;
  }

  std::vector<StageSchedule> operator()(const Selection& selection) const {
    const Tiling t = fit({block_tile(selection), thread_tile(selection), depth(selection),
                          slices(selection), buffers(selection)});
    const std::string& values = order(selection);
    const int64_t part = ceil_div(ceil_div(value_count, parts(selection)), t.depth) * t.depth;
    StageSchedule schedule{.stage = stage,
                           .packs = packs(selection),
                           .shared_buffers = part > t.depth ? t.buffers : 1};
    std::vector<Loop>& loops = schedule.loops;
    if (!batch.empty()) loops.push_back({batch, 1, block});
    for (const size_t side : {0, 1}) loops.push_back({sides[side], t.block[side], block});
    if (part < value_count) loops.push_back({values, part, block});
    loops.push_back({values, t.depth});
    if (t.slices > 1) loops.push_back({values, t.depth / t.slices, thread});

    const int64_t warp = within(gpu.warp);
    Pair lanes{std::min(t.threads_along(0), std::max<int64_t>(warp / warp_columns(selection), 1))};
    lanes[1] = std::min(t.threads_along(1), warp / lanes[0]);
    lanes[0] = std::min(t.threads_along(0), warp / lanes[1]);
    const Pair run{std::min(t.thread[0], vector_run), std::min(t.thread[1], vector_run)};
    Pair span = t.block;
    const auto cut = [&](const Pair& threads, const Pair& points, Loop::Role role) {
      for (const size_t side : {0, 1}) {
        const int64_t step = threads[side] * points[side];
        if (std::exchange(span[side], step) != step) loops.push_back({sides[side], step, role});
      }
    };
    cut(lanes, t.thread, thread);
    cut(lanes, run, serial);
    cut({1, 1}, run, thread);
    return {schedule};
  }
};

}  // namespace

bool is_matrix_product(const Nest& nest) {
  if (!is_sum_of_products(nest.stage) || long_axes_of(nest).combined.empty()) return false;
  const Matrices matrices = matrices_of(nest);
  return !matrices.sides[0].empty() && !matrices.sides[1].empty();
}

Scheduler shared_scheduler(const Fuser& fuser, const Nest& nest, const Gpu& gpu, ChoiceList& list) {
  const std::string& name = nest.stage.name;
  const auto [batch, sides] = matrices_of(nest);
  SharedScheduler made{name,
                       gpu,
                       byte_size(register_type(nest.stage.value->dtype)),
                       joined(batch),
                       {joined(sides[0]), joined(sides[1])},
                       planned_count(long_axes_of(nest).combined, fuser.sizes())};
  const Pair most{covering(planned_count(sides[0], fuser.sizes())),
                  covering(planned_count(sides[1], fuser.sizes()))};
  made.block_tile = add_pairs(
      list, name + " block tile",
      {{8, 32},   {16, 16},  {8, 64},   {16, 32},   {32, 16},  {16, 64},   {32, 32},  {64, 16},
       {16, 128}, {32, 64},  {64, 32},  {128, 16},  {32, 128}, {64, 64},   {128, 32}, {64, 128},
       {128, 64}, {256, 32}, {64, 256}, {128, 128}, {256, 64}, {128, 256}, {256, 128}},
      most, {{{128, 128}, {32, 32}}});
  made.thread_tile = add_pairs(list, name + " thread tile",
                               {{1, 1},
                                {1, 4},
                                {2, 2},
                                {4, 1},
                                {2, 4},
                                {4, 2},
                                {4, 4},
                                {4, 8},
                                {8, 4},
                                {8, 8},
                                {8, 16},
                                {16, 8}},
                               most, {{{8, 8}, {4, 4}}});
  const int64_t values = covering(made.value_count);
  made.order = add_reduction_order(list, nest, fuser.sizes());
  made.depth = add_counts(list, name + " depth", {4, 8, 16, 32, 64}, values, 8, 16);
  made.buffers = add_counts(list, name + " shared buffers", {1, 2}, 2, 2, 2);
  made.slices = add_counts(list, name + " combining threads", {1, 2, 4, 8}, values / 8, 1, 2);
  made.parts = add_counts(list, name + " parts", {1, 2, 3, 4, 6, 8, 12, 16, 32, 64},
                          std::min(values / 32, most_parts(nest, fuser.sizes())), 1, 1);
  made.warp_columns = add_counts(list, name + " columns of a warp", {4, 8, 16, 32}, gpu.warp, 8, 8);
  made.packs = add_packs(list, fuser.structure(), nest);
  return made;
}

}  // namespace hone::gpu
