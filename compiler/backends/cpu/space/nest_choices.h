#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/backends/cpu/space/estimate.h"
#include "compiler/backends/cpu/space/nest_options.h"
#include "compiler/schedule/choices.h"

namespace hone::cpu {

/// What a selection says about one nest.
struct NestDecisions {
  /// Where a producer or a packed copy goes.
  enum class Depth : uint8_t {
    once,       ///< As deep as it can without being computed twice.
    innermost,  ///< Inside every piece, even if that repeats it.
  };
  struct Packing {
    const Access* access;
    Depth depth;
    bool prefetch;
  };

  RegisterTile tile;
  std::vector<size_t> reduced_order;
  int64_t reduction_blocks = 1;
  std::vector<int64_t> pieces;  ///< For each stored axis, if the nest is cut.
  bool outer_columns_first = false;
  bool inner_columns_first = false;
  Depth depth = Depth::once;
  std::vector<Packing> packs;
  std::vector<std::string> fetches;
};

/// The choices of one nest. It refers to the analysis.
class NestChoices {
 public:
  /// Adds them to `list`. A nest that is not cut into pieces runs inside those of the last nest.
  NestChoices(const Analysis& analysis, size_t nest, bool is_cut, const Target& target,
              ChoiceList& list);

  NestDecisions decide(const Selection& selection) const;

 private:
  using Tensors = std::vector<std::string>;

  void add_pieces(const std::vector<RegisterTile>& tiles, ChoiceList& list);
  void add_reduction_blocks(ChoiceList& list);
  void add_packs(const Structure& structure, ChoiceList& list);
  void add_reduction_fetches(ChoiceList& list);

  const Profile& profile_;
  std::string prefix_;  ///< Of each choice's name.
  Knob<RegisterTile> tile_;
  Knob<ReductionShape> reduction_;
  std::vector<Knob<int64_t>> pieces_;
  Knob<bool> outer_columns_first_;
  Knob<bool> inner_columns_first_;
  Knob<int64_t> reduction_blocks_;
  Knob<NestDecisions::Depth> depth_;
  std::vector<Knob<std::optional<NestDecisions::Packing>>> packs_;
  std::vector<Knob<Tensors>> fetches_;
};

}  // namespace hone::cpu
