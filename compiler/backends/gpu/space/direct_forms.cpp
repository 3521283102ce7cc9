#include "compiler/backends/gpu/space/forms.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/loops/math/arithmetic.h"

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

struct DirectForm {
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
  Knob<int64_t> value_threads, value_points, parts, values_are_fastest;
  Knob<std::vector<Pack>> packs;

  std::vector<StageSchedule> operator()(const Options& options) const {
    const Grouping& groups = grouping(options);
    const bool is_whole = value_points(options) == 0;
    Spread values;
    if (!is_whole) {
      values =
          spread_of(order(options), value_count, std::min(value_threads(options), threads(options)),
                    value_points(options), is_scan);
    }
    int64_t room = std::min(most_results, most_points / (is_whole ? value_count : values.points));
    if (values.threads > 1) room = std::min(room, exchange_slots / threads(options));
    for (const Loop& loop : cases) room /= loop.step;
    const int64_t across = std::min(column_points(options), within(room));
    const int64_t left = threads(options) / values.threads;
    const int64_t down = std::min(row_points(options), std::max<int64_t>(room / across, 1));
    const int64_t row_count = planned_count(groups.rows, sizes);
    Spread rows =
        spread_of(joined(groups.rows), row_count, std::min(row_threads(options), left), down, true);
    const Spread columns = spread_of(joined(groups.columns), planned_count(groups.columns, sizes),
                                     left / rows.threads, across, false);
    rows = spread_of(rows.axis, row_count, left / columns.threads, down, true);

    StageSchedule schedule{.stage = stage, .loops = cases, .packs = packs(options)};
    if (!groups.outer.empty()) schedule.loops.push_back({joined(groups.outer), 1, block});
    rows.add_outer(schedule, block);
    columns.add_outer(schedule, block);
    const int64_t part =
        ceil_div(ceil_div(value_count, parts(options)), values.span()) * values.span();
    if (!is_whole && part < value_count) schedule.loops.push_back({values.axis, part, block});
    values.add_outer(schedule, serial);
    if (values_are_fastest(options) == 0) values.add_inner(schedule);
    rows.add_inner(schedule);
    columns.add_inner(schedule);
    if (values_are_fastest(options) != 0) values.add_inner(schedule);
    return {schedule};
  }
};

/// How many values fit in shared memory, for threads to combine.
int64_t exchange_slots_of(const Nest& nest, const Gpu& gpu) {
  return gpu.shared_limit() /
         std::max<int64_t>(4, byte_size(register_type(nest.stage.value->dtype)));
}

}  // namespace

Form direct_form(const Fuser& fuser, const Nest& nest, const Gpu& gpu, Menu& menu) {
  const std::string& name = nest.stage.name;
  const Profile profile = profile_of(fuser.structure(), nest, fuser.sizes());
  auto [parallel, combined] = long_axes_of(nest);
  DirectForm form{name, fuser.sizes(), exchange_slots_of(nest, gpu),
                  nest.stage.kind == Stage::Kind::scan, planned_count(combined, fuser.sizes())};
  std::erase_if(parallel, [&](const Axis& axis) {
    const int64_t granule =
        combined.empty() ? profile.granules[nest.find_axis(axis.name).value()] : 1;
    if (granule > 1) form.cases.push_back({axis.name, granule, block});
    return granule > 1;
  });
  const std::vector<Grouping> groupings = groupings_of(parallel, nest, profile);
  std::vector<std::string> texts;
  for (const Grouping& each : groupings)
    texts.push_back((each.rows.empty() ? "" : joined(each.rows) + " by ") + joined(each.columns));
  const int64_t results = covering(planned_count(parallel, fuser.sizes()));
  const int64_t rows = groupings.size() > 1 ? results : 1;
  const int64_t values = covering(form.value_count);
  const int64_t most_threads = std::min<int64_t>(gpu.block_threads, form.exchange_slots);

  form.grouping = menu.add(name + " axes", groupings, texts, groupings.size() - 1, 0);
  form.threads = menu.numbers(name + " threads",
                              {std::min<int64_t>(32, within(most_threads)), 64, 128, 256, 512},
                              std::min(most_threads, results * values), 128, 128);
  form.column_points = menu.numbers(name + " columns of a thread", {1, 2, 4, 8, 16}, results, 4, 1);
  form.row_threads = menu.numbers(name + " threads down", {1, 2, 4, 8, 16, 32}, rows, 4, 1);
  form.row_points = menu.numbers(name + " rows of a thread", {1, 2, 4, 7, 8}, rows, 2, 1);
  form.order = menu.orders(nest, fuser.sizes());
  form.value_threads =
      menu.numbers(name + " combining threads", {1, 2, 4, 8, 16, 32, 64, 128, 256, 512},
                   std::min(values, form.is_scan ? 64 : most_threads), 1, 32);
  std::vector<int64_t> points{1, 2, 4, 8, 16};
  const auto is_known = [](const Axis& axis) { return axis.extent.as_integer().has_value(); };
  if (form.value_count > 1 && form.value_count <= most_unrolled_whole &&
      std::ranges::all_of(combined, is_known))
    points.push_back(0);
  form.value_points =
      menu.numbers(name + " values of a thread", points, values, points.back() == 0 ? 0 : 4, 4);
  form.parts =
      menu.numbers(name + " parts", {1, 2, 4, 8, 16, 32, 64, 128, 256, 1024},
                   form.is_scan ? 1 : std::min(values / 64, most_parts(nest, fuser.sizes())), 1, 1);
  form.values_are_fastest = menu.flag(name + " neighbouring threads", values > 1 && results > 1,
                                      "take columns", "combine", true);
  form.packs = menu.packs(fuser.structure(), nest);
  return form;
}

bool can_take_rows(const Fuser& fuser, const Nest& nest) {
  const Stage::Kind kind = nest.stage.kind;
  const std::vector<int64_t> granules = profile_of(fuser.structure(), nest, fuser.sizes()).granules;
  return (kind == Stage::Kind::map || kind == Stage::Kind::reduce) && !is_matrix_product(nest) &&
         std::ranges::all_of(granules, [](int64_t granule) { return granule == 1; });
}

Form rows_form(const Fuser& fuser, size_t first, size_t last, const Gpu& gpu, Menu& menu) {
  struct Member {
    std::string stage;
    std::string rows;
    std::array<std::string, 2> axes;  ///< The rest of the stored ones, and the reduced ones.
    std::array<int64_t, 2> counts;
    Knob<int64_t> points;
  };
  const std::vector<Nest>& nests = fuser.structure().nests;
  const size_t count = shared_row_axes(fuser.structure(), first, last);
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
                       menu.numbers(name + " points of a thread", {1, 2, 4, 8, 16},
                                    covering(std::ranges::max(counts)), 4, 1)});
    // Each has an exchange of its own, rounded up to a vector.
    most_threads =
        std::min<int64_t>(most_threads, exchange_slots_of(nests[i], gpu) / (last - first + 1) - 4);
  }
  const int64_t row_count = planned_count(row_axes(nests[last], count), fuser.sizes());
  const auto threads = menu.numbers(
      host + " threads", {std::min<int64_t>(32, within(most_threads)), 64, 128, 256, 512},
      most_threads, 128, 256);
  const auto rows =
      menu.numbers(host + " rows of a block", {1, 2, 4, 8, 16, 32}, covering(row_count), 4, 1);
  return [=](const Options& options) {
    const int64_t block_rows = std::min(rows(options), threads(options));
    std::vector<StageSchedule> stages;
    for (const Member& member : members) {
      StageSchedule& schedule = stages.emplace_back(StageSchedule{member.stage});
      if (member.stage != host) schedule.location = {host, 1};
      const size_t longer = member.counts[1] > member.counts[0] ? 1 : 0;
      std::array<Spread, 3> spreads{
          {{member.rows, block_rows}, {member.axes[0]}, {member.axes[1]}}};
      spreads[1 + longer] = spread_of(member.axes[longer], member.counts[longer],
                                      threads(options) / block_rows, member.points(options), false);
      for (size_t i = 0; i < spreads.size(); ++i)
        spreads[i].add_outer(schedule, i == 0 ? block : serial);
      for (const Spread& spread : spreads) spread.add_inner(schedule);
    }
    return stages;
  };
}

}  // namespace hone::gpu
