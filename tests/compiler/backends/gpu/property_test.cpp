#include <functional>

#include "compiler/backends/plain.h"
#include "compiler/backends/space.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/backends/gpu/on_gpu.h"
#include "tests/compiler/random/odd_inputs.h"
#include "tests/compiler/random/random_kernels.h"

namespace hone {
namespace {

/// The device, or one that it can stand in for.
Target draw_target(std::mt19937_64& random) {
  Target target = tested_gpu();
  Gpu& gpu = *target.gpu;
  gpu.units = random() % 2 == 0 ? 2 : 80;
  if (random() % 4 == 0) gpu.block_threads = std::min(gpu.block_threads, 48);
  if (random() % 4 == 0) gpu.shared_bytes = 2048;
  if (gpu.api != "vulkan") return target;
  for (bool* feature :
       {&gpu.has_i64, &gpu.has_8_bit_storage, &gpu.has_16_bit_storage, &gpu.has_float_controls})
    *feature = *feature && random() % 2 == 0;
  if (random() % 4 == 0) gpu.bindings = 4;
  return target;
}

Schedule draw_schedule(const KernelCase& drawn, const Target& target, std::mt19937_64& random) {
  const uint64_t kind = random() % 10;
  if (kind == 0) return plain_schedule(drawn.kernel, target);
  if (kind == 1) return default_schedule(drawn.kernel, target, {.sizes = drawn.sizes});
  return random_point(drawn, target, random);
}

// HONE_FIRST_SEED and HONE_SEEDS replay a failure, or run many more cases.
TEST(RandomGpuSchedules, AgreeWithTheInterpreter) {
  const uint64_t first = setting("HONE_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + setting("HONE_SEEDS", 24); ++seed) {
    std::mt19937_64 random(seed);
    const KernelCase drawn = random_kernel(random);
    const Target target = draw_target(random);
    std::string description = fmt::format("seed {}", seed);
    for (const auto& [name, size] : drawn.sizes)
      description += fmt::format(", {} = {}", name, size->integer);
    SCOPED_TRACE(description + "\n" + to_text(drawn.kernel));
    try {
      const Schedule schedule = draw_schedule(drawn, target, random);
      SCOPED_TRACE(to_text(schedule));
      const GpuKernel compiled(drawn.kernel, schedule, target, drawn.sizes);
      EXPECT_TRUE(
          agrees_with_interpreter(drawn, std::bind_front(&GpuKernel::run, &compiled), random));
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST(GpuSpace, HoldsOnlySchedulesThatFitTheDevice) {
  for (uint64_t seed = 0; seed < setting("HONE_SEEDS", 60); ++seed) {
    std::mt19937_64 random(seed);
    const KernelCase drawn = random_kernel(random);
    const Space space(drawn.kernel, draw_target(random), {.sizes = drawn.sizes});
    for (int draws = 0; draws < 20; ++draws) {
      Point point{random() % space.families().size()};
      for (const Choice& choice : space.families()[point.family].choices)
        point.options.push_back(random() % choice.options.size());
      const Schedule schedule = space.schedule_at(point);
      SCOPED_TRACE(fmt::format("seed {}\n{}{}", seed, to_text(drawn.kernel), to_text(schedule)));
      EXPECT_EQ(parse_schedule(to_text(schedule)), schedule);
      Estimate estimate;
      ASSERT_NO_THROW(estimate = space.estimate(schedule));
      EXPECT_TRUE(estimate.seconds > 0 && estimate.seconds < 10) << estimate.seconds;
    }
  }
}

}  // namespace
}  // namespace hone
