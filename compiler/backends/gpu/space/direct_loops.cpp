#include "compiler/backends/gpu/space/knobs.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/backends/gpu/space/schedulers.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/loops/lower/accumulation.h"
#include "compiler/schedule/profile.h"

namespace hone::gpu {
namespace {

using enum Loop::Role;

constexpr int64_t most_results = 64;
constexpr int64_t most_points = 512;
constexpr int64_t most_unrolled_whole = 64;

/// A nest's parallel axes in three groups. Neighbouring threads lie along the columns.
struct Grouping {
  std::vector<Axis> outer;
  std::vector<Axis> rows;
  std::vector<Axis> columns;

  bool operator==(const Grouping&) const = default;

  std::string text() const { return (rows.empty() ? "" : joined(rows) + " by ") + joined(columns); }
};

std::vector<Grouping> groupings_of(const std::vector<Axis>& axes, const Nest& nest,
                                   const Profile& profile) {
  std::vector<Grouping> groupings{{{}, {}, axes}};
  const auto add = [&](const Grouping& grouping) {
    if (std::ranges::count(groupings, grouping) == 0) groupings.push_back(grouping);
  };
  for (size_t columns = 1; columns <= 2 && columns < axes.size(); ++columns)
    add({{}, {axes.begin(), axes.end() - columns}, {axes.end() - columns, axes.end()}});
  // Rows along which a window slides, or along which something that is read is contiguous.
  for (size_t row = 0; row + 1 < axes.size(); ++row) {
    const size_t number = nest.find_axis(axes[row].name).value();
    const auto is_contiguous = [&](const Access& access) { return access.strides[number] == 1; };
    if (row + 2 < axes.size() && std::ranges::none_of(profile.accesses, is_contiguous)) continue;
    Grouping grouping{{axes.begin(), axes.end() - 1}, {axes[row]}, {axes.back()}};
    std::erase(grouping.outer, axes[row]);
    add(grouping);
  }
  return groupings;
}

/// How a block covers one fused axis: `threads` with `points` each, in runs of `run`.
struct Spread {
  std::string axis;
  int64_t threads = 1;
  int64_t points = 1;
  int64_t run = 1;

  int64_t span() const { return threads * points; }

  void add_outer(StageSchedule& schedule, Loop::Role role) const {
    if (!axis.empty()) schedule.loops.push_back({axis, span(), role});
  }
  void add_inner(StageSchedule& schedule) const {
    if (axis.empty() || threads == 1) return;
    if (points > run) schedule.loops.push_back({axis, threads * run});
    schedule.loops.push_back({axis, run, thread});
  }
};

/// No more threads and points than `count` positions can use.
Spread spread_of(std::string axis, int64_t count, int64_t threads, int64_t points,
                 bool in_one_run) {
  points = std::min(points, in_one_run ? count : covering(count));
  return {std::move(axis), std::min(threads, covering(ceil_div(count, points))), points,
          in_one_run ? points : std::min(points, vector_run)};
}

struct DirectScheduler {
  std::string stage;
  Bindings sizes;
  int64_t exchange_slots = 0;
  bool is_scan = false;
  int64_t value_count = 1;
  std::vector<Loop> cases;  ///< The axes whose selects a tile settles.
  Knob<Grouping> grouping;
  Knob<int64_t> threads, column_points, row_threads, row_points;
  Knob<std::string> order;
  /// With 0 points, the reduction is unrolled whole.
  Knob<int64_t> value_threads, value_points, parts;
  Knob<bool> values_are_fastest;
  Knob<std::vector<Pack>> packs;

  std::vector<StageSchedule> operator()(const Selection& selection) const {
    const Grouping& groups = grouping(selection);
    const bool is_whole = value_points(selection) == 0;
    Spread values;
    if (!is_whole) {
      values = spread_of(order(selection), value_count,
                         std::min(value_threads(selection), threads(selection)),
                         value_points(selection), is_scan);
    }
    int64_t room = std::min(most_results, most_points / (is_whole ? value_count : values.points));
    if (values.threads > 1) room = std::min(room, exchange_slots / threads(selection));
    for (const Loop& loop : cases) room /= loop.step;
    const int64_t across = std::min(column_points(selection), within(room));
    const int64_t left = threads(selection) / values.threads;
    const int64_t down = std::min(row_points(selection), std::max<int64_t>(room / across, 1));
    const int64_t row_count = planned_count(groups.rows, sizes);
    Spread rows = spread_of(joined(groups.rows), row_count, std::min(row_threads(selection), left),
                            down, true);
    const Spread columns = spread_of(joined(groups.columns), planned_count(groups.columns, sizes),
                                     left / rows.threads, across, false);
    rows = spread_of(rows.axis, row_count, left / columns.threads, down, true);

    StageSchedule schedule{.stage = stage, .loops = cases, .packs = packs(selection)};
    if (!groups.outer.empty()) schedule.loops.push_back({joined(groups.outer), 1, block});
    rows.add_outer(schedule, block);
    columns.add_outer(schedule, block);
    const int64_t part =
        ceil_div(ceil_div(value_count, parts(selection)), values.span()) * values.span();
    if (!is_whole && part < value_count) schedule.loops.push_back({values.axis, part, block});
    values.add_outer(schedule, serial);
    if (!values_are_fastest(selection)) values.add_inner(schedule);
    rows.add_inner(schedule);
    columns.add_inner(schedule);
    if (values_are_fastest(selection)) values.add_inner(schedule);
    return {schedule};
  }
};

/// How many values fit in shared memory, for threads to combine.
int64_t exchange_slots_of(const Nest& nest, const Gpu& gpu) {
  return gpu.shared_limit() / accumulator_bytes(nest.stage);
}

}  // namespace

Scheduler direct_scheduler(const Fuser& fuser, const Nest& nest, const Gpu& gpu, ChoiceList& list) {
  const std::string& name = nest.stage.name;
  const Profile profile = profile_of(fuser.structure(), nest, fuser.sizes());
  auto [parallel, combined] = long_axes_of(nest);
  DirectScheduler made{name, fuser.sizes(), exchange_slots_of(nest, gpu),
                       nest.stage.kind == Stage::Kind::scan,
                       planned_count(combined, fuser.sizes())};
  std::erase_if(parallel, [&](const Axis& axis) {
    const int64_t cases =
        combined.empty() ? profile.case_counts[nest.find_axis(axis.name).value()] : 1;
    if (cases > 1) made.cases.push_back({axis.name, cases, block});
    return cases > 1;
  });
  const std::vector<Grouping> groupings = groupings_of(parallel, nest, profile);
  const int64_t results = covering(planned_count(parallel, fuser.sizes()));
  const int64_t rows = groupings.size() > 1 ? results : 1;
  const int64_t values = covering(made.value_count);
  const int64_t most_threads = std::min<int64_t>(gpu.block_threads, made.exchange_slots);

  made.grouping =
      list.add(name + " axes", groupings, &Grouping::text, {.large = groupings.size() - 1});
  made.threads = add_counts(list, name + " threads",
                            {std::min<int64_t>(32, within(most_threads)), 64, 128, 256, 512},
                            std::min(most_threads, results * values), 128, 128);
  made.column_points =
      add_counts(list, name + " columns of a thread", {1, 2, 4, 8, 16}, results, 4, 1);
  made.row_threads = add_counts(list, name + " threads down", {1, 2, 4, 8, 16, 32}, rows, 4, 1);
  made.row_points = add_counts(list, name + " rows of a thread", {1, 2, 4, 7, 8}, rows, 2, 1);
  made.order = add_reduction_order(list, nest, fuser.sizes());
  made.value_threads =
      add_counts(list, name + " combining threads", {1, 2, 4, 8, 16, 32, 64, 128, 256, 512},
                 std::min(values, made.is_scan ? 64 : most_threads), 1, 32);
  std::vector<int64_t> points{1, 2, 4, 8, 16};
  const auto is_known = [](const Axis& axis) { return axis.extent.as_integer().has_value(); };
  if (made.value_count > 1 && made.value_count <= most_unrolled_whole &&
      std::ranges::all_of(combined, is_known))
    points.push_back(0);
  made.value_points =
      add_counts(list, name + " values of a thread", points, values, points.back() == 0 ? 0 : 4, 4);
  made.parts =
      add_counts(list, name + " parts", {1, 2, 4, 8, 16, 32, 64, 128, 256, 1024},
                 made.is_scan ? 1 : std::min(values / 64, most_parts(nest, fuser.sizes())), 1, 1);
  if (values > 1 && results > 1) {
    made.values_are_fastest =
        list.add_flag(name + " neighbouring threads", "take columns", "combine", true);
  }
  made.packs = add_packs(list, fuser.structure(), nest);
  return made;
}

bool can_take_rows(const Fuser& fuser, const Nest& nest) {
  const Stage::Kind kind = nest.stage.kind;
  const std::vector<int64_t> case_counts =
      profile_of(fuser.structure(), nest, fuser.sizes()).case_counts;
  return (kind == Stage::Kind::map || kind == Stage::Kind::reduce) && !is_matrix_product(nest) &&
         std::ranges::all_of(case_counts, [](int64_t cases) { return cases == 1; });
}

Scheduler rows_scheduler(const Fuser& fuser, size_t first, size_t last, const Gpu& gpu,
                         ChoiceList& list) {
  struct Member {
    std::string stage;
    std::string rows;
    std::array<std::string, 2> axes;  ///< The rest of the stored ones, and the reduced ones.
    std::array<int64_t, 2> counts;
    Knob<int64_t> points;
  };
  const std::vector<Nest>& nests = fuser.structure().nests;
  const size_t count = common_row_axes(fuser.structure(), first, last);
  const std::string host = nests[last].stage.name;
  int64_t most_threads = gpu.block_threads;
  std::vector<Member> members;
  for (size_t i = first; i <= last; ++i) {
    auto [parallel, combined] = long_axes_of(nests[i]);
    parallel.erase(parallel.begin(), parallel.begin() + static_cast<ptrdiff_t>(count));
    const std::array counts{planned_count(parallel, fuser.sizes()),
                            planned_count(combined, fuser.sizes())};
    const std::string& name = nests[i].stage.name;
    members.push_back({name,
                       joined(row_axes(nests[i], count)),
                       {joined(parallel), joined(combined)},
                       counts,
                       add_counts(list, name + " points of a thread", {1, 2, 4, 8, 16},
                                  covering(std::ranges::max(counts)), 4, 1)});
    // Each has an exchange of its own, rounded up to a vector.
    most_threads =
        std::min<int64_t>(most_threads, exchange_slots_of(nests[i], gpu) / (last - first + 1) - 4);
  }
  const int64_t row_count = planned_count(row_axes(nests[last], count), fuser.sizes());
  const auto threads = add_counts(list, host + " threads",
                                  {std::min<int64_t>(32, within(most_threads)), 64, 128, 256, 512},
                                  most_threads, 128, 256);
  const auto rows =
      add_counts(list, host + " rows of a block", {1, 2, 4, 8, 16, 32}, covering(row_count), 4, 1);
  return [=](const Selection& selection) {
    const int64_t block_rows = std::min(rows(selection), threads(selection));
    std::vector<StageSchedule> stages;
    for (const Member& member : members) {
      StageSchedule& schedule = stages.emplace_back(StageSchedule{member.stage});
      if (member.stage != host) schedule.location = {host, 1};
      const size_t longer = member.counts[1] > member.counts[0] ? 1 : 0;
      std::array<Spread, 3> spreads{
          {{member.rows, block_rows}, {member.axes[0]}, {member.axes[1]}}};
      spreads[1 + longer] =
          spread_of(member.axes[longer], member.counts[longer], threads(selection) / block_rows,
                    member.points(selection), false);
      for (size_t i = 0; i < spreads.size(); ++i)
        spreads[i].add_outer(schedule, i == 0 ? block : serial);
      for (const Spread& spread : spreads) spread.add_inner(schedule);
    }
    return stages;
  };
}

}  // namespace hone::gpu
