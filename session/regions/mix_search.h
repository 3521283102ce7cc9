#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "database/decisions.h"

namespace hone {

/// Looks for the precisions of layers that save the most time within an error. It does no I/O: it
/// proposes mixes, and is told the whole model's error under each.
///
/// The roundings of different layers are independent, so their squared errors add up. The search
/// measures that cost for groups of layers, packs the budget with the groups that save the most for
/// their cost, and halves the group that could gain the most from it. So it finds one sensitive
/// layer among n in about 2 log n steps.
class MixSearch {
 public:
  MixSearch(std::vector<NarrowLayer> layers, double budget);

  struct Probe {
    Chosen mix;                 ///< The layers that it leaves out stay wide.
    bool is_candidate = false;  ///< Otherwise it only shows a group's cost.
  };

  /// Nothing once the search is over. With `is_closing`, it makes the best of what it knows.
  std::optional<Probe> next(bool is_closing);

  /// `error` may be infinite.
  void tell(const Probe& probe, double error);

 private:
  /// Some layers, all in one alternative.
  struct Group {
    std::string alternative;
    std::vector<size_t> layers;
    std::optional<double> cost;  ///< Its squared error, in budgets.
    /// It has not been halved, or it took nearly all of its parent's cost: a few layers may be to
    /// blame.
    bool may_be_uneven = true;
    std::optional<size_t> parent;
    bool is_split = false;
  };

  /// A mix, and what the groups' costs predict of it.
  struct Packing {
    Chosen mix;
    double cost = 0;
    std::vector<size_t> groups;
  };

  Chosen mix_of(const Group& group) const;
  double gain_of(const Chosen& mix, size_t layer) const;
  double gain_of(const Chosen& mix) const;
  double added_gain(const Chosen& mix, const Group& group) const;
  Packing pack() const;
  std::optional<Chosen> next_candidate();
  std::optional<size_t> group_to_split() const;
  void split(size_t index);
  void set_cost(size_t index, double cost);

  std::vector<NarrowLayer> layers_;
  double budget_;
  Chosen fastest_;
  std::vector<Group> groups_;
  std::map<Chosen, double> costs_;  ///< Of all that was measured.
  double scale_ = 1;                ///< Of measured costs over predicted ones.
  double best_gain_ = 0;            ///< Of a mix that was measured within the budget.
  int splits_ = 0;
  int splits_at_candidate_ = 0;
  int last_candidates_ = 0;
};

}  // namespace hone
