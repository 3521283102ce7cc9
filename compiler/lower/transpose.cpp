#include "compiler/lower/transpose.h"

#include <bit>
#include <numeric>

#include "compiler/lower/vector_expr.h"

namespace hone {

Transposition::Transposition(const std::vector<Expr>& rows, int width, LoopBuilder& builder)
    : width_(width), lanes_(rows[0]->lanes), builder_(&builder) {
  for (size_t r = 0; r < rows.size(); ++r) vectors_.emplace(std::pair(0, r), rows[r]);
}

Expr Transposition::column(int index) {
  // After the last round, the columns lie end to end across the vectors.
  const int start = index * width_;
  Expr vector =
      interleaved(std::countr_zero(static_cast<unsigned>(width_)), start / lanes_).value();
  if (width_ == lanes_) return vector;
  std::vector<int> pattern(width_);
  std::iota(pattern.begin(), pattern.end(), start % lanes_);
  return builder_->bind(shuffle_lanes(vector, vector, pattern));
}

std::optional<Expr> Transposition::interleaved(int rounds, int index) {
  if (const auto found = vectors_.find({rounds, index}); found != vectors_.end())
    return found->second;
  if (rounds == 0) return std::nullopt;
  const std::optional<Expr> a = interleaved(rounds - 1, index / 2);
  const std::optional<Expr> b = interleaved(rounds - 1, index / 2 + width_ / 2);
  if (!a) return std::nullopt;
  std::vector<int> pattern(lanes_);
  for (int lane = 0; lane < lanes_; ++lane) {
    pattern[lane] = index % 2 * lanes_ / 2 + lane / 2 + lane % 2 * lanes_;
  }
  const Expr zipped = builder_->bind(shuffle_lanes(*a, b.value_or(*a), pattern));
  return vectors_.emplace(std::pair(rounds, index), zipped).first->second;
}

}  // namespace hone
