#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/backends/gpu/lower/buffers.h"
#include "compiler/loops/lower/expression_lowering.h"

namespace hone::gpu {

/// Where a thread's points lie along one axis. A point past the end is moved back to one that
/// exists, so it can be computed like any other, and only its result is dropped.
struct Positions {
  std::string axis;
  std::vector<Expr> indices;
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
  std::vector<Buffer> shared;
  std::vector<TensorMap> tensor_maps;

  void add_shared(const std::string& name, DType dtype, int64_t elements) {
    shared.push_back({name, Buffer::Scope::shared, buffer_type(dtype), elements});
  }
};

/// Lowers expressions for a GPU's thread, at every combination of some positions. Each point is a
/// scalar, and they are listed with the last axis changing fastest. It reaches memory for all
/// points at once, so that neighbours share a vector.
class Evaluator : public ExpressionLowering {
 public:
  /// `accumulators` gives, for each point, the value of the one load that is left.
  Evaluator(Launching& launch, std::vector<Positions> axes, std::vector<Expr> accumulators = {});

  /// In the register type.
  std::vector<Expr> values(const Expr& expr);

  /// Where the `read` expression finds each point's element.
  std::vector<Element> locate(const Expr& read) { return elements(read, all_points()); }

  /// For each point, whether it exists along all axes from `first_axis` on.
  std::vector<Expr> exist(size_t first_axis = 0) const;

  /// Writes to where the `read` expression `destination` would find them, at the points that exist.
  void store(const Expr& destination, std::span<const Expr> values, const Expr& condition);

 private:
  Expr lower_index(const Expr& index, const TilePoint& point) override;
  std::vector<Expr> lower_read(const Expr& access, const Points& points) override;

  Points all_points() const;
  std::vector<Expr> indices(const Expr& index, const Points& points);
  std::vector<Element> elements(const Expr& access, const Points& points);

  const Bindings& origins_;
  std::vector<Positions> positions_;
  std::vector<TilePoint> points_;
  std::vector<Expr> accumulators_;
};

}  // namespace hone::gpu
