#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <random>

#include "compiler/backends/cpu/lower/lower.h"
#include "compiler/backends/space.h"
#include "compiler/kernel/text.h"
#include "compiler/schedule/nest.h"
#include "compiler/schedule/rewrites/merge_axes.h"
#include "compiler/schedule/rewrites/rewrites.h"

namespace hone {
namespace {

using testing::HasSubstr;
using testing::Not;

const Target target{"x86_64-linux-gnu", "generic", {"avx2", "fma"}, 32 << 10, 1 << 20, 8 << 20, 4};

Kernel padded_dense() {
  return parse_kernel(R"(kernel k(x: f32[m, 60], const w: f32[64, 100]) -> (y: f32[m, 100]) {
    pad[i < m, c < 64] = select(c < 60, x[i, c], 0.0)
    acc[i < m, j < 100] = sum(pad[i, r] * w[r, j] for r < 64)
    y[i, j] = max(acc[i, j], 0.0) })");
}

Kernel convolution(int size, int stride) {
  return parse_kernel(fmt::format(
      R"(kernel k(x: f32[{1}, {1}, 64], const w: f32[64, 64, 3, 3]) -> (y: f32[{0}, {0}, 64]) {{
    y[h, v, o] = sum(x[h * {2} + r, v * {2} + s, c] * w[o, c, r, s] for c < 64, r < 3, s < 3) }})",
      size, size * stride + 2, stride));
}

const std::string legal = R"(stage pad at acc:1 loops i/1, c/8 vector c/8
stage acc loops parallel i/24, j/16, i/6, r/2 vector j/8 fetch y pack w prefetch
epilogue y
)";

std::string problem_with(const std::string& from, const std::string& to) {
  std::string text = legal;
  text.replace(text.find(from), from.size(), to);
  try {
    lower(padded_dense(), parse_schedule(text), target);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no problem";
}

TEST(ScheduleText, PrintsWhatItParsed) { EXPECT_EQ(to_text(parse_schedule(legal)), legal); }

TEST(ScheduleText, ReadsFilesAsEditorsSaveThem) {
  std::string saved = "\xEF\xBB\xBF# caf\xC3\xA9\r\n\r\n";
  for (const char c : legal)
    saved += c == '\n' ? "  # note\r\n" : c == ',' ? " ,\r\n" : std::string(1, c == ' ' ? '\t' : c);
  EXPECT_EQ(parse_schedule(saved), parse_schedule(legal));
}

TEST(Legality, SaysWhyAScheduleIsRefused) {
  EXPECT_EQ(problem_with("y", "y"), "no problem");
  const std::vector<std::array<std::string, 3>> cases{
      {"r/2", "r 2", "line 2 of the schedule: expected `/`, found `2`"},
      {"epilogue y", "", "`y` is listed 0 times"},
      {"epilogue y", "epilogue z", "no stage `z`"},
      {"epilogue y", "inline y", "`y` cannot be inlined"},
      {"stage pad at acc:1 loops i/1, c/8 vector c/8", "epilogue pad", "`pad` is no epilogue"},
      {"stage pad", "rewrite winograd_4 stage pad", "does not match"},
      {"stage pad", "rewrite strassen stage pad", "no rewrite `strassen`"},
      {"r/2", "q/2", "no axis `q`"},
      {"i/6", "i/25", "no more than the step of the loop around it"},
      {"i/6", "i/0", "at least 1"},
      {"loops i/1, c/8", "loops c/8", "`i` of `pad` is symbolic"},
      {"j/16, i/6", "j/16, parallel i/6", "must come first"},
      {"parallel i/24", "parallel r/8", "cannot be parallel"},
      {"j/16, i/6, r/2", "j/100", "over the limit"},
      {"vector j/8", "vector j/6", "not 6"},
      {"acc:1", "acc:4", "`acc:4` is no location"},
      {"i/24, j/16", "i/24, parallel j/16", "`acc:1` is no location"},
      {"acc:1", "y:1", "`y` is no stage with loops"},
      {"fetch y", "fetch w", "cannot fetch `w`"},
      {"vector c/8", "vector c/8 fetch x", "cannot fetch `x`"},
      {"pack w", "pack x", "cannot pack `x`"},
      {"pack w", "pack w at acc:1", "a constant has none"},
      {"pack w", "pack pad", "packed outside the location"}};
  for (const auto& [from, to, problem] : cases)
    EXPECT_THAT(problem_with(from, to), HasSubstr(problem));
}

TEST(Lowering, PacksConstantsAheadOfTimeAndKeepsProducersInScratch) {
  const LoweredKernel lowered = lower(padded_dense(), parse_schedule(legal), target);
  EXPECT_THAT(arguments_of(lowered.loops), testing::ElementsAre("x", "w_packed", "y"));
  EXPECT_EQ(to_text(lowered.prepare.value().type_of("w_packed")), "f32[7, 64, 16]");
  EXPECT_EQ(lowered.loops.scratch_bytes, 0);
  EXPECT_EQ(lowered.loops.thread_bytes, 24 * 64 * 4);
  EXPECT_THAT(to_text(lowered.loops), HasSubstr("prefetch w_packed"));
  EXPECT_THAT(to_text(lowered.loops), HasSubstr("prefetch y"));
}

TEST(Lowering, PreparesWhatAFormulaMakesOfConstants) {
  const Kernel kernel = parse_kernel(R"(kernel k(x: f32[8], const w: f32[20]) -> (y: f32[8]) {
    place[i < 8] = i64(f32(i) * 2.5)
    picked[i < 8] = w[min(max(place[i], 0), 19)]
    ramp[i < 8] = f32(place[i])
    y[i] = x[i] * ramp[i] + picked[i] })");
  EXPECT_THAT(constants_of(kernel), testing::ElementsAre("picked", "place", "w"));
  const LoweredKernel lowered = lower(kernel, default_schedule(kernel, target), target);
  EXPECT_THAT(arguments_of(lowered.loops),
              testing::UnorderedElementsAre("x", "picked", "place", "y"));

  // Stored schedules may have lines for such stages.
  Schedule listed = default_schedule(kernel, target);
  listed.stages.insert(listed.stages.begin(),
                       {{"place", StageSchedule::Placement::inlined}, {"picked"}});
  EXPECT_EQ(to_text(lower(kernel, listed, target).loops), to_text(lowered.loops));
}

Kernel softmax(int rows) {
  return parse_kernel(fmt::format(R"(kernel k(x: f32[{0}, 800]) -> (y: f32[{0}, 800]) {{
    top[i < {0}] = max(x[i, r] for r < 800)
    e[i < {0}, j < 800] = exp(x[i, j] - top[i])
    total[i < {0}] = sum(e[i, r] for r < 800)
    y[i, j] = e[i, j] / total[i] }})",
                                  rows));
}

TEST(Lowering, FetchesTheNextRowsAndTheResultInAMap) {
  const auto loops_with = [](const char* fetches) {
    const Schedule schedule = parse_schedule(fmt::format(R"(
        stage top at y:1 loops i/1, r/8 vector r/8
        stage e at y:1 loops i/1, j/32 vector j/8 {}
        stage total at y:1 loops i/1, r/8 vector r/8
        stage y loops i/2, i/1, j/8 vector j/8)",
                                                         fetches));
    return to_text(lower(softmax(100), schedule, target).loops);
  };
  const std::string loops = loops_with("fetch x fetch y");
  // Two rows are 6,400 bytes, and four vectors are two lines.
  EXPECT_THAT(loops, testing::ContainsRegex("prefetch x at [^\n]* \\+ 6464 into L1"));
  EXPECT_THAT(loops, testing::ContainsRegex("prefetch y at [^\n]* \\+ 64 into L1"));
  EXPECT_THAT(loops, Not(HasSubstr("+ 32 into L1")));
  EXPECT_THROW(loops_with("fetch top"), IllegalSchedule);
}

TEST(DefaultSchedule, FetchesInASoftmaxOnlyIfItOutgrowsTheCache) {
  const auto fetches = [](int rows) {
    const Schedule schedule = default_schedule(softmax(rows), target);
    return std::ranges::find(schedule.stages, "e", &StageSchedule::stage)->fetches;
  };
  EXPECT_THAT(fetches(4000), testing::ElementsAre("x", "y"));
  EXPECT_THAT(fetches(10), testing::IsEmpty());
}

TEST(Lowering, PrefetchesWeightsThatAreReadOnceFromSeveralPagesAtATime) {
  const auto loops_for = [](int rows) {
    const Kernel dense = parse_kernel(fmt::format(
        R"(kernel k(x: f32[{0}, 512], const w: f32[512, 512]) -> (y: f32[{0}, 512]) {{
             y[i, j] = sum(x[i, r] * w[r, j] for r < 512) }})",
        rows));
    const Schedule schedule =
        parse_schedule("stage y loops j/32, i/2, r/4 vector j/8 pack w prefetch");
    return to_text(lower(dense, schedule, target).loops);
  };
  EXPECT_THAT(loops_for(2), HasSubstr(fmt::format("+ {} into L1", 7 * 4096)));
  EXPECT_THAT(loops_for(16), testing::AllOf(HasSubstr("into L2"), Not(HasSubstr("into L1"))));
}

TEST(Rewrites, MergeOnlyAxesThatEveryAccessKeepsTogether) {
  const Kernel kernel =
      parse_kernel(R"(kernel k(x: f32[2, 3, 5, 7], b: f32[2, 7]) -> (y: f32[2, 3, 5, 7]) {
    y[n, h, v, c] = x[n, h, v, c] + b[n, c] })");
  EXPECT_EQ(to_text(merge_axes(kernel).value().type_of("y")), "f32[2, 15, 7]");
  EXPECT_FALSE(merge_axes(convolution(8, 1)));
}

std::string family_names(const Space& space) {
  std::string names;
  for (const Family& family : space.families()) names += family.name + "\n";
  return names;
}

TEST(Space, OffersWinogradWhereItAppliesUnlessForbidden) {
  EXPECT_THAT(family_names(Space(convolution(28, 1), target)), HasSubstr("winograd_4"));
  EXPECT_THAT(family_names(Space(convolution(28, 2), target)),
              testing::AllOf(HasSubstr("winograd_2"), Not(HasSubstr("winograd_4"))));
  EXPECT_THAT(family_names(Space(convolution(28, 3), target)), Not(HasSubstr("winograd")));
  EXPECT_EQ(family_names(Space(convolution(28, 1), target, {.accuracy = Accuracy::reorders})),
            "staged\n");
}

TEST(Space, EveryPointIsLegalAndHasTheSameFeatures) {
  std::mt19937_64 random(1);
  std::set<size_t> lengths;
  for (const Kernel& kernel : {padded_dense(), convolution(13, 1)}) {
    const Space space(kernel, target);
    EXPECT_GT(space.size(), 1000);
    for (int i = 0; i < 1000; ++i) {
      Point point{random() % space.families().size()};
      for (const Choice& choice : space.families()[point.family].choices)
        point.options.push_back(random() % choice.options.size());
      const Estimate estimate = space.estimate(space.schedule_at(point));
      ASSERT_GT(estimate.seconds, 0);
      ASSERT_TRUE(std::ranges::all_of(estimate.features,
                                      [](float feature) { return std::isfinite(feature); }));
      lengths.insert(estimate.features.size());
    }
  }
  EXPECT_EQ(lengths.size(), 1);
}

TEST(Space, FindsAStoredScheduleAgainAndOneOfANeighbourIsLegal) {
  const Space space(convolution(28, 2), target);
  const Schedule best = space.schedule_at(space.best_points()[0]);
  EXPECT_EQ(to_text(space.schedule_at(space.nearest_point(best))), to_text(best));
  const Space neighbour(convolution(31, 2), target);
  const Schedule moved = neighbour.schedule_at(neighbour.nearest_point(best));
  EXPECT_EQ(moved.stages[0].vector_axis, best.stages[0].vector_axis);
  EXPECT_GT(neighbour.estimate(moved).seconds, 0);
}

}  // namespace
}  // namespace hone
