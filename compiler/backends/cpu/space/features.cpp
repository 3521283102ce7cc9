#include "compiler/backends/cpu/space/features.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hone {
namespace {

constexpr size_t described_nests = 3;

double log_of(double value) { return std::log2(static_cast<float>(1 + value)); }

/// Takes features one by one, and their names only if asked to.
class FeatureList {
 public:
  explicit FeatureList(std::vector<std::string>* names = nullptr) : names_(names) {}

  void add(const char* name, auto value, const char* part = "") {
    values.push_back(static_cast<float>(value));
    if (names_ != nullptr) names_->push_back(fmt::format("{}{}{}", prefix, part, name));
  }

  std::vector<float> values;
  std::string prefix;

 private:
  std::vector<std::string>* names_;
};

struct NestFeatures {
  const Profile& profile;
  const NestPlan& plan;
  const NestCost& cost;
  const Target& target;

  void add_to(FeatureList& list, double all_cycles) const {
    list.add("share", cost.cycles / all_cycles);
    list.add("points", log_of(profile.points()));
    list.add("terms", log_of(profile.reduced_points()));
    add_tile(list);
    add_loops(list);
    add_reach(list, "tile_", cost.tile);
    add_reach(list, "sweep_", cost.sweep);
    add_reach(list, "piece_", cost.piece);
    add_moves(list);
    add_costs(list);
  }

  void add_tile(FeatureList& list) const {
    const RegisterTile tile{plan.tile, plan.vector_axis, plan.lanes};
    const AxisSet vector = plan.vector_axis ? only(*plan.vector_axis) : 0;
    AxisSet reduced = 0;
    int tails = 0;
    int whole_axes = 0;
    double in_whole_tiles = 1;
    for (size_t axis = 0; axis < plan.tile.size(); ++axis) {
      const int64_t extent = profile.extents[axis];
      const int64_t tail = extent % plan.tile[axis];
      if (profile.is_reduced(axis)) reduced |= only(axis);
      if (tail != 0) ++tails;
      if (!profile.is_reduced(axis) && extent > 1 && extent == plan.tile[axis]) ++whole_axes;
      in_whole_tiles *= 1 - static_cast<double>(tail) / static_cast<double>(extent);
    }
    list.add("lanes",
             static_cast<double>(plan.lanes * profile.widest_bytes) / target.vector_bytes());
    list.add("vectors", tile.points(vector));
    list.add("rows", tile.points(~vector & ~reduced));
    list.add("unrolled", tile.points(reduced & ~vector));
    list.add("registers", static_cast<double>(tile.points(~reduced)) / target.vector_registers());
    list.add("reduces_lanes", (vector & reduced) != 0);
    list.add("stores_in_order",
             plan.vector_axis && profile.accesses.back().strides[*plan.vector_axis] == 1);
    list.add("tails", tails);
    list.add("in_whole_tiles", in_whole_tiles);
    list.add("whole_axes", whole_axes);
  }

  void add_loops(FeatureList& list) const {
    const auto first_cut = std::ranges::find(plan.loops, plan.vector_axis, &NestPlan::Level::axis);
    const int64_t vector_block = first_cut != plan.loops.end() ? first_cut->step
                                 : plan.vector_axis            ? profile.extents[*plan.vector_axis]
                                                               : 1;
    const size_t depth = plan.register_depth;
    const size_t innermost = plan.loops.empty() ? 0 : plan.loops.back().axis;
    const bool has_reduction_loop = plan.loops.size() > depth;
    const auto step_bytes = [&](const Access& access, size_t loop) {
      const NestPlan::Level& level = plan.loops[loop];
      return log_of(static_cast<double>(std::abs(access.strides[level.axis].value_or(0)) *
                                        level.step * access.element_bytes));
    };
    list.add("sweeps_vectors", depth > 0 && plan.loops[depth - 1].axis == plan.vector_axis);
    list.add("vectors_outermost", !plan.loops.empty() && plan.loops[0].axis == plan.vector_axis);
    list.add("vector_block", log_of(static_cast<double>(vector_block)));
    list.add("reduction_trips", has_reduction_loop
                                    ? log_of(static_cast<double>(profile.extents[innermost]) /
                                             static_cast<double>(plan.tile[innermost]))
                                    : 0);
    list.add("operand_step",
             plan.loops.empty() ? 0 : step_bytes(profile.accesses[0], plan.loops.size() - 1));
    list.add("result_step", depth == 0 ? 0 : step_bytes(profile.accesses.back(), depth - 1));
    list.add("sweep_tiles", log_of(cost.sweep_tiles));
    list.add("outer_loops", depth);
    list.add("reduction_loops", plan.loops.size() - depth);
    list.add("reduction_blocks", cost.reduction_blocks);
    list.add("calls", log_of(cost.calls));
    list.add("tasks", log_of(cost.tasks));
  }

  void add_reach(FeatureList& list, const char* part, const Reach& reach) const {
    list.add("working_set", log_of(64 * reach.working_set / static_cast<double>(target.l1_bytes)),
             part);
    list.add("operand_runs", log_of(reach.operand.count), part);
    list.add("operand_run", log_of(reach.operand.bytes), part);
    list.add("result_runs", log_of(reach.result.count), part);
    list.add("result_run", log_of(reach.result.bytes), part);
  }

  void add_moves(FeatureList& list) const {
    const auto fetches = [&](Access::Role role) {
      return std::ranges::any_of(profile.accesses, [&](const Access& access) {
        return access.role == role && std::ranges::count(plan.fetches, access.tensor) > 0;
      });
    };
    list.add("guarded", std::ranges::any_of(profile.accesses, &Access::is_guarded));
    list.add("packs", plan.packs.size());
    list.add("prefetches", std::ranges::any_of(plan.packs, &NestPlan::Packing::prefetch));
    list.add("fetches_operand", fetches(Access::Role::operand));
    list.add("fetches_result", fetches(Access::Role::result));
  }

  void add_costs(FeatureList& list) const {
    const auto share = [&](double cycles) { return cycles / (cost.cycles + 1); };
    list.add("arithmetic", share(cost.calls * cost.core.arithmetic));
    list.add("loads", share(cost.calls * cost.core.memory));
    list.add("finish", share(cost.calls * cost.core.finish));
    list.add("spills", cost.core.spilled_registers);
    list.add("code", log_of(cost.core.code_instructions));
    list.add("into_l1", share(cost.traffic[0]));
    list.add("into_l2", share(cost.traffic[1]));
    list.add("into_l3", share(cost.traffic[2]));
    list.add("overhead", share(cost.overhead));
    list.add("stalls", share(cost.stalls));
    list.add("packing", share(cost.packing));
  }
};

void describe(const std::vector<Profile>& profiles, const Plan& plan,
              const std::vector<NestCost>& costs, double cycles, const Target& target,
              bool cold_constants, FeatureList& list) {
  double all_cycles = 1;
  double tasks = 0;
  double code = 0;
  for (const NestCost& cost : costs) {
    all_cycles += cost.cycles;
    tasks = std::max(tasks, cost.tasks);
    code += cost.core.code_instructions;
  }
  list.add("cycles", log_of(cycles));
  list.add("busiest_thread", cycles / all_cycles);
  list.add("tasks", log_of(tasks));
  list.add("code", log_of(code));
  list.add("nests", plan.size());
  list.add("placed_nests", std::ranges::count_if(plan, [](const NestPlan& nest) {
             return nest.location.host.has_value();
           }));
  list.add("threads", target.threads);
  list.add("cold_constants", cold_constants);
  std::vector<size_t> order(plan.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t nest) { return costs[nest].cycles; });
  order.resize(std::min(order.size(), described_nests));
  for (size_t rank = 0; rank < order.size(); ++rank) {
    const size_t nest = order[rank];
    list.prefix = {static_cast<char>('a' + rank), '.'};
    NestFeatures{profiles[nest], plan[nest], costs[nest], target}.add_to(list, all_cycles);
  }
}

}  // namespace

std::vector<float> features_of(const std::vector<Profile>& profiles, const Plan& plan,
                               const std::vector<NestCost>& costs, double cycles,
                               const Target& target, bool cold_constants) {
  static const size_t count = cpu_feature_names().size();
  FeatureList list;
  list.values.reserve(count);
  describe(profiles, plan, costs, cycles, target, cold_constants, list);
  list.values.resize(count);  // With zeros for the nests that the kernel lacks.
  return std::move(list.values);
}

std::vector<std::string> cpu_feature_names() {
  const std::vector<Profile> profiles(described_nests, {.accesses = {Access{}}});
  std::vector<std::string> names;
  FeatureList list(&names);
  describe(profiles, Plan(described_nests), std::vector<NestCost>(described_nests), 0, {}, false,
           list);
  return names;
}

}  // namespace hone
