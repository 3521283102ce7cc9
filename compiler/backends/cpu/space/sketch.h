#pragma once

#include <array>
#include <memory>
#include <vector>

#include "compiler/backends/cpu/space/estimate.h"
#include "compiler/backends/cpu/space/nest_options.h"
#include "compiler/schedule/space.h"

namespace hone {

/// Turns the options of one family into schedules. Every nest gets the same shape of loops:
///
///     pieces of the stored axes, parallel; a block of the reduction; register tiles; the reduction
///
/// When the family is tiled, only the last nest is cut into pieces, and the others run inside them.
class Sketch {
 public:
  /// `outline` has the rewrites and placements, and no loops.
  Sketch(Schedule outline, std::shared_ptr<const Analysis> analysis, bool is_tiled, Target target);

  const Schedule& outline() const { return outline_; }
  const Analysis& analysis() const { return *analysis_; }
  const std::vector<Choice>& choices() const { return choices_; }

  /// Where a search for the best options should start: with whole axes, and with small pieces.
  const std::array<std::vector<size_t>, 2>& guesses() const { return guesses_; }

  Schedule schedule(const std::vector<size_t>& options) const;

 private:
  /// How an axis of some nest moves with the axes of the last nest.
  struct Link {
    AxisSet follows = 0;
    bool is_same = false;  ///< It is the one axis that it follows, element for element.
  };

  /// What there is to choose from for one nest.
  struct Menu {
    std::vector<RegisterTile> tiles;
    size_t best_tile = 0;
    std::vector<ReductionShape> reductions;
    std::vector<std::vector<int64_t>> pieces;  ///< For each stored axis.
    std::vector<Link> links;                   ///< For each axis.
  };

  struct Decisions;
  class Chooser;
  class Builder;

  void link_axes();
  Decisions decide(size_t nest, Chooser& chooser) const;

  Schedule outline_;
  std::shared_ptr<const Analysis> analysis_;
  bool is_tiled_;
  Target target_;
  std::vector<Menu> menus_;
  std::vector<Choice> choices_;
  std::array<std::vector<size_t>, 2> guesses_;
};

/// Whether an earlier nest could run inside the last one.
bool can_tile(const Structure& structure);

}  // namespace hone
