#include "session/timing/roofline.h"

#include <algorithm>
#include <limits>

#include "compiler/backends/backend.h"
#include "compiler/kernel/text.h"
#include "compiler/module/fallback.h"
#include "compiler/module/trial_module.h"
#include "runners/base/this_device.h"
#include "runners/benchmark.h"
#include "runtime/base/host_lock.h"
#include "runtime/vm/executor.h"
#include "session/base/stop.h"
#include "session/remote/call_modules.h"

namespace hone {
namespace {

constexpr Milliseconds probe_time{200};

double fastest_seconds(const std::string& kernel, const Schedule& schedule, const Target& target,
                       const FleetRequest& fleet) {
  const Kernel probe = parse_kernel(kernel);
  std::string bytes;
  with_fallback(probe, target, schedule, {},
                [&](const Schedule& each) { bytes = build_trial_module(probe, each, target); });
  if (!fleet.key.empty()) {
    const rpc::ModuleCall call{rpc::attach(copy_bytes(bytes)), target.threads};
    return call_remotely({{call}, probe_time.count()}, fleet)[0].min_ms / 1000;
  }
  const Module module = Module::from_bytes(bytes);
  const OnFastestCores pinned(target.threads);
  Executor executor(target.threads);
  SavedCall saved(executor, module, "main", complete_inputs(module, {}, {}));
  const HostLock lock(HostLock::Purpose::timing, fleet.stop);
  throw_if_stopped(fleet.stop);
  return std::chrono::duration<double>(time_in_turns(timers_of({&saved, 1}), probe_time)[0].min)
      .count();
}

/// Each probe is a sum with a task t for each thread, that repeats s times a pass r over its data,
/// and keeps all of its other axes in registers.
double fastest_seconds(const std::string& kernel, const Target& target, const FleetRequest& fleet) {
  const StageSchedule stage{.stage = "y",
                            .loops = {{"t", 1, Loop::Role::parallel}, {"s"}, {"r"}},
                            .vector_axis = "j",
                            .lanes = target.vector_bytes() / byte_size(DType::f32)};
  return fastest_seconds(kernel, {.stages = {stage}}, target, fleet);
}

/// A register tile of a matrix product, on data in L1.
double measure_flops(const Target& target, const FleetRequest& fleet) {
  const int64_t rows = 6;
  const int64_t columns = target.vector_registers() / 8 * target.vector_bytes() / 4;
  const int64_t depth = 64;
  const int64_t repeats = 2000;
  const std::string kernel = fmt::format(
      "kernel peak(a: f32[{0}, {3}, {1}], b: f32[{3}, {2}]) -> (y: f32[{0}, {1}, {2}]) {{\n"
      "  y[t < {0}, i < {1}, j < {2}] = sum(a[t, r, i] * b[r, j] for s < {4}, r < {3})\n}}",
      target.threads, rows, columns, depth, repeats);
  return static_cast<double>(2 * rows * columns * depth * repeats * target.threads) /
         fastest_seconds(kernel, target, fleet);
}

/// Sums `bytes` of data, with each thread reading several streams as a real kernel does.
double measure_bandwidth(const Target& target, const FleetRequest& fleet, int64_t bytes) {
  const int64_t streams = 4;
  const int64_t columns = 2 * target.vector_bytes() / 4;
  const int64_t step = target.threads * streams * columns * 4;
  const int64_t depth = bytes / step | 1;  // Odd, so that the streams use different cache sets.
  const int64_t repeats = (int64_t{32} << 20) / bytes + 1;
  const std::string kernel = fmt::format(
      "kernel read(x: f32[{0}, {1}, {3}, {2}]) -> (y: f32[{0}, {1}, {2}]) {{\n"
      "  y[t < {0}, i < {1}, j < {2}] = sum(x[t, i, r, j] for s < {4}, r < {3})\n}}",
      target.threads, streams, columns, depth, repeats);
  return static_cast<double>(step * depth * repeats) / fastest_seconds(kernel, target, fleet);
}

/// As on a CPU, but each thread has a tile of its own, and takes vectors from one stream.
Roofline measure_gpu(const Target& target, const FleetRequest& fleet) {
  const int64_t threads = std::min(target.gpu->block_threads, 128);
  const int64_t all_threads = threads * target.gpu->units * 16;
  const auto rate = [&](const std::string& kernel, const char* values, int64_t amount) {
    const std::string loops =
        fmt::format("stage y loops block t/{}, thread t/1, {}", threads, values);
    return static_cast<double>(amount) /
           fastest_seconds(kernel, parse_schedule(loops), target, fleet);
  };
  const auto bandwidth = [&](int64_t bytes) {
    const int64_t depth = std::max<int64_t>(bytes / (16 * all_threads), 1);
    return rate(fmt::format("kernel read(x: f32[{1}, {0}, 4]) -> (y: f32[{0}, 4]) {{\n"
                            "  y[t, j] = sum(x[r, t, j] for r < {1})\n}}",
                            all_threads, depth),
                "r/4", 16 * all_threads * depth);
  };
  const int64_t repeats = 4096;
  const int64_t cache = std::clamp<int64_t>(target.l2_bytes, 1 << 20, 64 << 20);
  return {.flops_per_second = rate(
              fmt::format("kernel peak(a: f32[{0}, 4], b: f32[{0}, 8]) -> (y: f32[{0}, 4, 8]) {{\n"
                          "  y[t, i, j] = sum(a[t, i] * b[t, j] for s < {1})\n}}",
                          all_threads, repeats),
              "s/8", 2 * 32 * all_threads * repeats),
          .levels = {{cache, bandwidth(cache / 2)},
                     {std::numeric_limits<int64_t>::max(),
                      bandwidth(std::max<int64_t>(4 * cache, 64 << 20))}}};
}

}  // namespace

double Roofline::bandwidth(int64_t working_set) const {
  return std::find_if(levels.begin(), levels.end(),
                      [&](const Level& level) { return working_set <= level.capacity; })
      ->bytes_per_second;
}

std::string Roofline::level_name(size_t level) const {
  return level + 1 == levels.size() ? "memory" : fmt::format("L{}", level + 2);
}

Roofline measure_roofline(const Target& target, const FleetRequest& fleet) {
  if (target.gpu) return measure_gpu(target, fleet);
  Roofline roofline{.flops_per_second = measure_flops(target, fleet)};
  roofline.integer_speedup = capabilities_of(target).byte_products;
  int64_t capacity = target.l2_bytes * target.threads;
  roofline.levels.push_back({capacity, measure_bandwidth(target, fleet, capacity / 2)});
  if (target.l3_bytes > 2 * capacity) {
    roofline.levels.push_back({target.l3_bytes, measure_bandwidth(target, fleet, 2 * capacity)});
    capacity = target.l3_bytes;
  }
  roofline.levels.push_back(
      {std::numeric_limits<int64_t>::max(), measure_bandwidth(target, fleet, 4 * capacity)});
  return roofline;
}

}  // namespace hone
