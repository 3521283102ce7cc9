#include "compiler/backends/gpu/probes.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/kernel/text.h"

namespace hone::gpu {
namespace {

int64_t threads_in_block(const Gpu& gpu) { return std::min(gpu.block_threads, 128); }
int64_t threads_in_all(const Gpu& gpu) { return threads_in_block(gpu) * gpu.units * 16; }

/// Each probe is a sum with a thread for each t.
Schedule schedule_for(const Gpu& gpu, const char* reduction) {
  return parse_schedule(
      fmt::format("stage y loops block t/{}, thread t/1, {}", threads_in_block(gpu), reduction));
}

/// Each thread has a register tile of its own.
Probe arithmetic(const Gpu& gpu) {
  const int64_t repeats = 4096;
  const std::string kernel = fmt::format(
      "kernel peak(a: f32[{0}, 4], b: f32[{0}, 8]) -> (y: f32[{0}, 4, 8]) {{\n"
      "  y[t, i, j] = sum(a[t, i] * b[t, j] for s < {1})\n}}",
      threads_in_all(gpu), repeats);
  return {parse_kernel(kernel), schedule_for(gpu, "s/8"), 2 * 32 * threads_in_all(gpu) * repeats};
}

/// Sums `bytes` of data, with all threads taking vectors from one stream.
Probe reading(const Gpu& gpu, int64_t bytes) {
  const int64_t step = 16 * threads_in_all(gpu);
  const int64_t depth = std::max<int64_t>(bytes / step, 1);
  const std::string kernel = fmt::format(
      "kernel read(x: f32[{1}, {0}, 4]) -> (y: f32[{0}, 4]) {{\n"
      "  y[t, j] = sum(x[r, t, j] for r < {1})\n}}",
      threads_in_all(gpu), depth);
  return {parse_kernel(kernel), schedule_for(gpu, "r/4"), step * depth};
}

}  // namespace

RooflineProbes probes_for(const Target& target) {
  const Gpu& gpu = target.gpu.value();
  const int64_t cache = std::clamp<int64_t>(target.l2_bytes, 1 << 20, 64 << 20);
  return {
      arithmetic(gpu),
      {{reading(gpu, cache / 2), cache}, {reading(gpu, std::max<int64_t>(4 * cache, 64 << 20))}}};
}

}  // namespace hone::gpu
