#include "session/regions/mix_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hone {
namespace {

constexpr int most_splits = 32;
constexpr int splits_for_a_candidate = 6;
constexpr int most_last_candidates = 4;
/// Of the model's time. A split that can gain less is not made.
constexpr double least_stake = 0.002;
/// Stands for an error that is not finite.
constexpr double huge_cost = 1e12;

}  // namespace

MixSearch::MixSearch(std::vector<NarrowLayer> layers, double budget)
    : layers_(std::move(layers)), budget_(budget) {
  std::map<std::string, std::vector<size_t>> members;
  for (size_t i = 0; i < layers_.size(); ++i) {
    for (const auto& [alternative, gain] : layers_[i].gains) {
      members[alternative].push_back(i);
      if (gain > gain_of(fastest_, i)) fastest_[layers_[i].region] = alternative;
    }
  }
  for (auto& [alternative, numbers] : members) groups_.push_back({alternative, std::move(numbers)});
  std::ranges::stable_sort(groups_, std::greater(),
                           [&](const Group& group) { return added_gain({}, group); });
  costs_[{}] = 0;
}

std::optional<MixSearch::Probe> MixSearch::next(bool is_closing) {
  if (!costs_.contains(fastest_)) return Probe{fastest_, true};
  if (costs_.at(fastest_) <= 1) return std::nullopt;
  for (;;) {
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (groups_[i].cost) continue;
      const Chosen mix = mix_of(groups_[i]);
      if (costs_.contains(mix)) {
        set_cost(i, costs_.at(mix));
      } else if (!is_closing || (!groups_[i].parent && best_gain_ == 0)) {
        return Probe{mix, !groups_[i].parent};
      }
    }
    const std::optional<size_t> group = is_closing ? std::nullopt : group_to_split();
    if (!group || splits_ >= splits_at_candidate_ + splits_for_a_candidate) {
      splits_at_candidate_ = splits_;
      if (!group && last_candidates_++ == most_last_candidates) return std::nullopt;
      if (std::optional<Chosen> mix = next_candidate()) return Probe{std::move(*mix), true};
      if (!group) return std::nullopt;
    }
    split(group.value());
  }
}

void MixSearch::tell(const Probe& probe, double error) {
  const double cost = std::isfinite(error) ? std::pow(error / budget_, 2) : huge_cost;
  costs_[probe.mix] = cost;
  if (probe.is_candidate && cost <= 1) best_gain_ = std::max(best_gain_, gain_of(probe.mix));
  const Packing packing = pack();
  if (packing.mix == probe.mix && packing.cost > 0)
    scale_ = std::clamp(cost / packing.cost, scale_ / 2, scale_ * 2);
}

Chosen MixSearch::mix_of(const Group& group) const {
  Chosen mix;
  for (const size_t layer : group.layers) mix[layers_[layer].region] = group.alternative;
  return mix;
}

double MixSearch::gain_of(const Chosen& mix, size_t layer) const {
  const auto found = mix.find(layers_[layer].region);
  return found == mix.end() ? 0 : layers_[layer].gains.at(found->second);
}

double MixSearch::gain_of(const Chosen& mix) const {
  double gain = 0;
  for (size_t layer = 0; layer < layers_.size(); ++layer) gain += gain_of(mix, layer);
  return gain;
}

double MixSearch::added_gain(const Chosen& mix, const Group& group) const {
  double gain = 0;
  for (const size_t layer : group.layers)
    gain += std::max(0.0, layers_[layer].gains.at(group.alternative) - gain_of(mix, layer));
  return gain;
}

/// Greedy. A layer that moves on to a faster alternative gives back its share of its group's cost.
MixSearch::Packing MixSearch::pack() const {
  Packing packing;
  std::vector<double> shares(layers_.size());
  const auto moves = [&](const Group& group, size_t layer) {
    return layers_[layer].gains.at(group.alternative) > gain_of(packing.mix, layer);
  };
  for (;;) {
    std::optional<size_t> best;
    double best_cost = 0;
    double best_worth = 0;
    for (size_t i = 0; i < groups_.size(); ++i) {
      const Group& group = groups_[i];
      if (!group.cost || group.is_split) continue;
      double cost = *group.cost;
      for (const size_t layer : group.layers) cost -= moves(group, layer) ? shares[layer] : 0;
      const double worth = added_gain(packing.mix, group) / std::max(cost, 1e-9);
      if ((packing.cost + cost) * scale_ > 1 || worth <= best_worth) continue;
      std::tie(best, best_cost, best_worth) = std::tuple(i, cost, worth);
    }
    if (!best) return packing;
    const Group& group = groups_[*best];
    for (const size_t layer : group.layers) {
      if (!moves(group, layer)) continue;
      packing.mix[layers_[layer].region] = group.alternative;
      shares[layer] = group.cost.value() / static_cast<double>(group.layers.size());
    }
    packing.cost += best_cost;
    packing.groups.push_back(*best);
  }
}

/// Nothing unless it would save more than the best so far.
std::optional<Chosen> MixSearch::next_candidate() {
  for (;; scale_ *= 1.05) {
    Packing packing = pack();
    if (gain_of(packing.mix) <= best_gain_) return std::nullopt;
    const auto known = costs_.find(packing.mix);
    if (known == costs_.end() || known->second <= 1) return std::move(packing.mix);
    if (packing.cost <= 0) return std::nullopt;
  }
}

std::optional<size_t> MixSearch::group_to_split() const {
  if (splits_ == most_splits) return std::nullopt;
  const Packing packing = pack();
  // What more of the budget would buy, if groups could be cut anywhere.
  double price = 0;
  for (const Group& group : groups_) {
    if (group.cost && !group.is_split)
      price = std::max(price, added_gain(packing.mix, group) / std::max(*group.cost, 1.0));
  }
  std::optional<size_t> best;
  double best_stake = least_stake;
  for (size_t i = 0; i < groups_.size(); ++i) {
    const Group& group = groups_[i];
    if (!group.cost || group.is_split || group.layers.size() < 2) continue;
    const double gain = added_gain(packing.mix, group);
    const double stake = std::ranges::count(packing.groups, i) > 0 ? price * *group.cost / 2
                         : group.may_be_uneven                     ? gain
                                               : gain / std::max(*group.cost, 1.0);
    if (stake > best_stake) std::tie(best, best_stake) = std::pair(i, stake);
  }
  return best;
}

void MixSearch::split(size_t index) {
  ++splits_;
  groups_[index].is_split = true;
  const Group whole = groups_[index];
  const auto middle = whole.layers.begin() + std::ssize(whole.layers) / 2;
  groups_.push_back({whole.alternative, {whole.layers.begin(), middle}, {}, false, index});
  groups_.push_back({whole.alternative, {middle, whole.layers.end()}, {}, false, index});
}

/// A first half tells the second's cost too, unless the difference would be mostly noise.
void MixSearch::set_cost(size_t index, double cost) {
  constexpr double most_to_subtract = 0.6;
  constexpr double lopsided = 10;
  Group& group = groups_[index];
  group.cost = cost;
  if (!group.parent) return;
  const bool is_first = index + 1 < groups_.size() && groups_[index + 1].parent == group.parent;
  Group& other = groups_[is_first ? index + 1 : index - 1];
  const double whole = groups_[*group.parent].cost.value();
  if (!other.cost && whole < huge_cost && cost < most_to_subtract * whole)
    other.cost = whole - cost;
  if (!other.cost) return;
  group.may_be_uneven = cost >= huge_cost || cost > lopsided * *other.cost;
  other.may_be_uneven = *other.cost >= huge_cost || *other.cost > lopsided * cost;
}

}  // namespace hone
