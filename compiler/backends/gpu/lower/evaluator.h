#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/backends/gpu/lower/buffers.h"
#include "compiler/loops/math/arithmetic.h"

namespace hone::gpu {

/// Where a thread's points lie along one axis. A point past the end is moved back to one that
/// exists, so it can be computed like any other, and only its result is dropped.
struct Positions {
  std::string axis;
  std::vector<Expr> places;
  std::vector<Expr> exist;  ///< For each, whether it is where it was meant to be.
};

/// Adds the `run` points from `first` on, which is a multiple of `run`. The axis is not empty.
void add_run(Positions& positions, const Expr& first, int64_t run, const Expr& extent,
             const LoopBuilder& builder);

/// What lowering one launch keeps track of.
struct Launching {
  LoopBuilder builder;
  Expr block;
  Expr thread;
  int64_t threads = 1;
  Bindings origins;  ///< For a buffer that holds part of a tensor, the flat index of its start.
};

/// Emits straight-line code for flat expressions at every combination of some positions, numbered
/// with the last axis changing fastest. What points have in common is computed once, and a select
/// that the point settles costs nothing. Use it within one scope of the builder.
class Evaluator {
 public:
  /// `accumulators` gives, for each point, the value of the one load that is left.
  Evaluator(Launching& launch, std::vector<Positions> axes, std::vector<Expr> accumulators = {});

  /// In the register type.
  std::vector<Expr> values(const Expr& expr);

  /// For each point, whether it exists along all axes from `first_axis` on.
  std::vector<Expr> exist(size_t first_axis = 0) const;

  /// Writes to where the `read` expression `place` would find them, at the points that exist.
  void store(const Expr& place, std::span<const Expr> values, const Expr& condition);

 private:
  using Points = std::vector<size_t>;
  struct Node {
    uint64_t axes = 0;
    bool is_index = true;  ///< Computed from axes and sizes alone.
    std::map<size_t, Expr> values;
  };

  Node& node_of(const Expr& expr);
  size_t digit(size_t point, size_t axis) const;
  std::vector<Expr> at(const Expr& expr, const Points& points);
  std::vector<Expr> compute(const Expr& expr, const Points& points);
  std::vector<Expr> compute_select(const Expr& expr, const Points& points);
  Expr apply(const Expr& expr, const std::vector<Expr>& args) const;
  std::vector<Expr> indices(const Expr& index, const Points& points);
  std::vector<Element> elements(const Expr& read, const Points& points);

  Launching& launch_;
  Arithmetic math_;
  std::vector<Positions> axes_;
  std::vector<size_t> strides_;
  Points all_;
  std::vector<Expr> accumulators_;
  std::unordered_map<Expr, Node, ExprHash> nodes_;
};

}  // namespace hone::gpu
