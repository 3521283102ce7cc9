#include "compiler/backends/cpu/space/features.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hone {
namespace {

constexpr size_t described_nests = 3;
constexpr size_t features_per_nest = 36;

double log_of(double value) { return std::log2(1 + value); }

std::array<double, features_per_nest> describe(const Profile& profile, const NestPlan& plan,
                                               const NestCost& cost, double all_cycles) {
  const RegisterTile tile{plan.tile, plan.vector_axis, plan.lanes};
  const AxisSet vector = plan.vector_axis ? only(*plan.vector_axis) : 0;
  AxisSet reduced = 0;
  double tails = 0;
  for (size_t axis = 0; axis < plan.tile.size(); ++axis) {
    if (profile.is_reduced(axis)) reduced |= only(axis);
    if (profile.extents[axis] % plan.tile[axis] != 0) ++tails;
  }
  double vector_block =
      plan.vector_axis ? static_cast<double>(profile.extents[*plan.vector_axis]) : 1;
  const auto first_cut = std::ranges::find(plan.loops, plan.vector_axis, &NestPlan::Level::axis);
  if (first_cut != plan.loops.end()) vector_block = static_cast<double>(first_cut->step);
  const auto flag = [](bool value) { return value ? 1.0 : 0.0; };
  const auto number = [](auto value) { return static_cast<double>(value); };
  const auto share = [&](double cycles) { return cycles / (cost.cycles + 1); };
  const auto fetches = [&](Access::Role role) {
    return std::ranges::any_of(profile.accesses, [&](const Access& access) {
      return access.role == role && std::ranges::count(plan.fetches, access.tensor) > 0;
    });
  };
  const bool has_reduction_loop = plan.loops.size() > plan.register_depth;
  const size_t innermost = plan.loops.empty() ? 0 : plan.loops.back().axis;
  const int64_t inner_stride =
      plan.loops.empty() ? 0 : profile.accesses[0].strides[innermost].value_or(0);
  return {
      cost.cycles / all_cycles,
      log_of(profile.points()),
      log_of(profile.reduced_points()),
      number(plan.lanes),
      number(tile.points(vector)),
      number(tile.points(~vector & ~reduced)),
      number(tile.points(reduced & ~vector)),
      number(tile.points(~reduced)),
      flag((vector & reduced) != 0),
      flag(plan.vector_axis && profile.accesses.back().strides[*plan.vector_axis] == 1),
      flag(plan.register_depth > 0 && plan.loops[plan.register_depth - 1].axis == plan.vector_axis),
      flag(!plan.loops.empty() && plan.loops[0].axis == plan.vector_axis),
      log_of(vector_block),
      tails,
      has_reduction_loop ? log_of(number(profile.extents[innermost]) / number(plan.tile[innermost]))
                         : 0,
      log_of(number(std::abs(inner_stride))),
      number(plan.register_depth),
      cost.reduction_blocks,
      log_of(cost.calls),
      log_of(cost.tasks),
      log_of(cost.tile_working_set),
      number(plan.packs.size()),
      flag(std::ranges::any_of(plan.packs, &NestPlan::Packing::prefetch)),
      flag(fetches(Access::Role::operand)),
      flag(fetches(Access::Role::result)),
      share(cost.calls * cost.core.arithmetic),
      share(cost.calls * cost.core.memory),
      share(cost.calls * cost.core.finish),
      cost.core.spilled_registers,
      log_of(cost.core.code_instructions),
      share(cost.traffic[0]),
      share(cost.traffic[1]),
      share(cost.traffic[2]),
      share(cost.overhead),
      share(cost.stalls),
      share(cost.packing)};
}

}  // namespace

std::vector<float> features_of(const std::vector<Profile>& profiles, const Plan& plan,
                               const std::vector<NestCost>& costs, double cycles,
                               const Target& target, bool cold_constants) {
  double all_cycles = 1;
  double tasks = 0;
  for (const NestCost& cost : costs) {
    all_cycles += cost.cycles;
    tasks = std::max(tasks, cost.tasks);
  }
  const auto placed = std::ranges::count_if(
      plan, [](const NestPlan& nest) { return nest.location.host.has_value(); });
  std::vector<double> features{log_of(cycles),
                               cycles / all_cycles,
                               log_of(tasks),
                               static_cast<double>(plan.size()),
                               static_cast<double>(placed),
                               static_cast<double>(target.threads),
                               cold_constants ? 1.0 : 0.0};
  std::vector<size_t> order(plan.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t nest) { return costs[nest].cycles; });
  for (size_t rank = 0; rank < described_nests; ++rank) {
    std::array<double, features_per_nest> nest{};
    if (rank < order.size())
      nest = describe(profiles[order[rank]], plan[order[rank]], costs[order[rank]], all_cycles);
    features.insert(features.end(), nest.begin(), nest.end());
  }
  return {features.begin(), features.end()};
}

}  // namespace hone
