#include "runtime/devices/cpu/routines.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "runtime/base/error.h"
#include "runtime/devices/cpu/wide_vectors.h"

namespace hone {
namespace {

struct Box {
  Box(std::span<const float, 4> numbers, bool centered) {
    if (centered) {
      left = numbers[0] - numbers[2] / 2;
      right = numbers[0] + numbers[2] / 2;
      top = numbers[1] - numbers[3] / 2;
      bottom = numbers[1] + numbers[3] / 2;
    } else {  // Any two opposite corners.
      std::tie(top, bottom) = std::minmax(numbers[0], numbers[2]);
      std::tie(left, right) = std::minmax(numbers[1], numbers[3]);
    }
  }

  float area() const { return (right - left) * (bottom - top); }

  float left = 0;
  float right = 0;
  float top = 0;
  float bottom = 0;
};

/// Each edge has its own array, so that a box is compared with a vector of them at once.
class KeptBoxes {
 public:
  void add(const Box& box) {
    // The unused boxes of a block are empty, and hide nothing.
    if (count_ % width == 0) blocks_.emplace_back();
    Block& block = blocks_.back();
    const size_t i = count_++ % width;
    block.left[i] = box.left;
    block.right[i] = box.right;
    block.top[i] = box.top;
    block.bottom[i] = box.bottom;
  }

  bool hide(const Box& box, float limit) const {
    for (const Block& block : blocks_) {
      int hiding = 0;
#pragma GCC unroll 1  // Unrolled first, it would stay scalar.
      for (size_t i = 0; i < width; ++i) {
        const float across =
            std::min(box.right, block.right[i]) - std::max(box.left, block.left[i]);
        const float down = std::min(box.bottom, block.bottom[i]) - std::max(box.top, block.top[i]);
        const float overlap = across * down;
        const float area = (block.right[i] - block.left[i]) * (block.bottom[i] - block.top[i]);
        hiding += static_cast<int>(across > 0) & static_cast<int>(down > 0) &
                  static_cast<int>(overlap / (box.area() + area - overlap) > limit);
      }
      if (hiding > 0) return true;
    }
    return false;
  }

 private:
  static constexpr size_t width = 16;

  struct Block {
    std::array<float, width> left{};
    std::array<float, width> right{};
    std::array<float, width> top{};
    std::array<float, width> bottom{};
  };

  std::vector<Block> blocks_;
  size_t count_ = 0;
};

/// The boxes kept of one class, best first. Few candidates are reached, so they lie in a heap.
std::vector<int64_t> select_boxes(std::span<const float> boxes, std::span<const float> scores,
                                  const SuppressionLimits& limits, bool centered) {
  std::vector<std::pair<float, int64_t>>
      candidates;  // Places are negated, so the first wins a tie.
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > limits.score) candidates.emplace_back(scores[i], -i);
  }
  std::make_heap(candidates.begin(), candidates.end());
  std::vector<int64_t> selected;
  KeptBoxes kept;
  for (; !candidates.empty() && std::ssize(selected) < limits.boxes_per_class;
       candidates.pop_back()) {
    std::pop_heap(candidates.begin(), candidates.end());
    const int64_t candidate = -candidates.back().second;
    const Box box(boxes.subspan(4 * candidate).first<4>(), centered);
    bool is_hidden = false;
    with_wide_vectors([&] { is_hidden = kept.hide(box, limits.overlap); });
    if (is_hidden) continue;
    kept.add(box);
    selected.push_back(candidate);
  }
  return selected;
}

}  // namespace

Tensor suppress_overlaps(const Tensor& boxes, const Tensor& scores, const SuppressionLimits& limits,
                         bool centered) {
  const int64_t batches = scores.shape()[0];
  const int64_t classes = scores.shape()[1];
  const int64_t count = scores.shape()[2];
  if (boxes.shape() != std::vector<int64_t>{batches, count, 4}) {
    throw InputError("non-maximum suppression needs a score for each box in each class");
  }
  std::vector<int64_t> rows;
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t label = 0; label < classes; ++label) {
      const auto its_boxes = boxes.elements<float>().subspan(batch * count * 4, count * 4);
      const auto its_scores =
          scores.elements<float>().subspan((batch * classes + label) * count, count);
      for (const int64_t box : select_boxes(its_boxes, its_scores, limits, centered)) {
        rows.insert(rows.end(), {batch, label, box});
      }
    }
  }
  Tensor result(DType::i64, {std::ssize(rows) / 3, 3});
  std::copy(rows.begin(), rows.end(), result.elements<int64_t>().begin());
  return result;
}

}  // namespace hone
