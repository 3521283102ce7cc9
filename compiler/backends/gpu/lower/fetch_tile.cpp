#include "compiler/backends/gpu/lower/fetch_tile.h"

#include <numeric>

#include "compiler/kernel/vector_expr.h"

namespace hone::gpu {

std::vector<Fetched> fetch_tile(Launching& launch, const MatrixOperand& operand, const Box& box) {
  LoopBuilder& builder = launch.builder;
  const size_t inner =
      widest_stride(operand.summary, box.along[0]) < widest_stride(operand.summary, box.along[1])
          ? 0
          : 1;
  const int64_t run = std::gcd(box.counts[inner], most_vector_lanes);
  const int64_t in_line = box.counts[inner] / run;
  const int64_t pieces = in_line * box.counts[1 - inner];
  std::vector<Fetched> fetched;
  for (int64_t first = 0; first < pieces; first += launch.threads) {
    const Expr piece = builder.simplify(minimum(launch.thread + first, pieces - 1));
    std::array<Expr, 2> place;
    place[inner] = piece % in_line * run;
    place[1 - inner] = piece / in_line;
    std::vector<Positions> positions;
    for (size_t axis = 0; axis < box.axes.size(); ++axis) {
      const Axis& each = box.axes[axis];
      if (axis != box.along[0] && axis != box.along[1]) {
        positions.push_back({each.name, {box.corner[axis]}, {boolean(true)}});
        continue;
      }
      const size_t side = axis == box.along[0] ? 0 : 1;
      add_run(positions.emplace_back(Positions{each.name}), box.corner[axis] + place[side],
              side == inner ? run : 1, each.extent, builder);
    }
    Evaluator evaluator(launch, std::move(positions));
    const std::vector<Expr> values = evaluator.values(operand.value);
    const std::vector<Expr> exist = evaluator.exist();
    const Expr is_own = builder.simplify(less(launch.thread + first, pieces));
    for (int64_t i = 0; i < run; ++i) {
      fetched.push_back({values[i], exist[i], place, is_own});
      place[inner] = place[inner] + 1;
    }
  }
  return fetched;
}

}  // namespace hone::gpu
