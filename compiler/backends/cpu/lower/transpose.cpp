#include "compiler/backends/cpu/lower/transpose.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/kernel/vector_expr.h"

namespace hone {
namespace {

/// How one vector is made from two of the round before.
struct Zip {
  int first;
  int second;
  std::vector<int> pattern;
};

Zip zip_whole(int index, int width, int lanes) {
  Zip zip{index / 2, index / 2 + width / 2};
  for (int lane = 0; lane < lanes; ++lane)
    zip.pattern.push_back(index % 2 * lanes / 2 + lane / 2 + lane % 2 * lanes);
  return zip;
}

/// Of eight lanes. Two rounds transpose the 4x4 blocks, and a third swaps them.
Zip zip_by_halves(int round, int index) {
  const int bit = round == 1 ? 2 : round == 2 ? 1 : 4;
  const int upper = (index & bit) == 0 ? 0 : 1;
  Zip zip{index & ~bit, index | bit};
  for (int half = 0; half < 2; ++half) {
    for (int lane = 0; lane < 4; ++lane) {
      zip.pattern.push_back(round < 3 ? 4 * half + 2 * upper + lane / 2 + lane % 2 * 8
                                      : 4 * upper + lane + half * 8);
    }
  }
  return zip;
}

}  // namespace

Transposition::Transposition(const std::vector<Expr>& rows, int width, LoopBuilder& builder)
    : width_(width), lanes_(rows[0]->lanes), builder_(&builder) {
  for (size_t r = 0; r < rows.size(); ++r) vectors_.emplace(std::pair(0, r), rows[r]);
}

Expr Transposition::column(int index) {
  // After the last round, the columns lie end to end across the vectors, or across their halves.
  const int start =
      goes_by_halves() && width_ == 4 ? index % 4 * 8 + index / 4 * 4 : index * width_;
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
  const Zip zip =
      goes_by_halves() ? zip_by_halves(rounds, index) : zip_whole(index, width_, lanes_);
  const std::optional<Expr> a = interleaved(rounds - 1, zip.first);
  const std::optional<Expr> b = interleaved(rounds - 1, zip.second);
  if (!a) return std::nullopt;
  const Expr zipped = builder_->bind(shuffle_lanes(*a, b.value_or(*a), zip.pattern));
  return vectors_.emplace(std::pair(rounds, index), zipped).first->second;
}

Expr pick_lanes(const std::vector<Expr>& rows, const std::vector<int>& sources,
                LoopBuilder& builder) {
  const int width = rows[0]->lanes;
  Expr picked = rows[0];
  for (size_t row = 1; row < std::max<size_t>(rows.size(), 2); ++row) {
    const int start = static_cast<int>(row) * width;
    std::vector<int> pattern;
    for (const int source : sources) {
      const int lane = static_cast<int>(pattern.size());
      const int so_far = row > 1 ? lane : source >= 0 && source < width ? source : lane % width;
      pattern.push_back(source >= start && source < start + width ? source - start + width
                                                                  : so_far);
    }
    picked = builder.bind(shuffle_lanes(picked, rows[std::min(row, rows.size() - 1)], pattern));
  }
  return picked;
}

}  // namespace hone
