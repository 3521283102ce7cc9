#include "compiler/backends/cpu/probes.h"

#include <fmt/format.h>

#include "compiler/kernel/text.h"

namespace hone::cpu {
namespace {

/// Each probe is a sum with a task t for each thread, that repeats s times a pass r over its data,
/// and keeps all of its other axes in registers.
Schedule schedule_for(const Target& target) {
  const StageSchedule stage{.stage = "y",
                            .loops = {{"t", 1, Loop::Role::parallel}, {"s"}, {"r"}},
                            .vector_axis = "j",
                            .lanes = target.vector_bytes() / byte_size(DType::f32)};
  return {.stages = {stage}};
}

/// A register tile of a matrix product, on data in L1.
Probe arithmetic(const Target& target) {
  const int64_t rows = 6;
  const int64_t columns = target.vector_registers() / 8 * target.vector_bytes() / 4;
  const int64_t depth = 64;
  const int64_t repeats = 2000;
  const std::string kernel = fmt::format(
      "kernel peak(a: f32[{0}, {3}, {1}], b: f32[{3}, {2}]) -> (y: f32[{0}, {1}, {2}]) {{\n"
      "  y[t < {0}, i < {1}, j < {2}] = sum(a[t, r, i] * b[r, j] for s < {4}, r < {3})\n}}",
      target.threads, rows, columns, depth, repeats);
  return {parse_kernel(kernel), schedule_for(target),
          2 * rows * columns * depth * repeats * target.threads};
}

/// Sums `bytes` of data, with each thread reading several streams as a real kernel does.
Probe reading(const Target& target, int64_t bytes) {
  const int64_t streams = 4;
  const int64_t columns = 2 * target.vector_bytes() / 4;
  const int64_t step = target.threads * streams * columns * 4;
  const int64_t depth = bytes / step | 1;  // Odd, so that the streams use different cache sets.
  const int64_t repeats = (int64_t{32} << 20) / bytes + 1;
  const std::string kernel = fmt::format(
      "kernel read(x: f32[{0}, {1}, {3}, {2}]) -> (y: f32[{0}, {1}, {2}]) {{\n"
      "  y[t < {0}, i < {1}, j < {2}] = sum(x[t, i, r, j] for s < {4}, r < {3})\n}}",
      target.threads, streams, columns, depth, repeats);
  return {parse_kernel(kernel), schedule_for(target), step * depth * repeats};
}

}  // namespace

RooflineProbes probes_for(const Target& target) {
  int64_t capacity = target.l2_bytes * target.threads;
  RooflineProbes probes{arithmetic(target), {{reading(target, capacity / 2), capacity}}};
  if (target.l3_bytes > 2 * capacity) {
    probes.levels.push_back({reading(target, 2 * capacity), target.l3_bytes});
    capacity = target.l3_bytes;
  }
  // A cache may keep part of a stream that it cannot hold. At four times its size, a Zen 5's still
  // adds up to a quarter to the rate.
  probes.levels.push_back({reading(target, 8 * capacity)});
  return probes;
}

}  // namespace hone::cpu
