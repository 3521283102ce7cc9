#include "runtime/routines.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "runtime/error.h"

namespace hone {
namespace {

constexpr uint64_t sign_bit = uint64_t{1} << 63;

/// A number that orders elements of any type as they should sort.
uint64_t sort_key(const Tensor& tensor, int64_t index) {
  if (!is_float(tensor.dtype())) {
    const auto bits = static_cast<uint64_t>(tensor.get_integer(index));
    return is_signed(tensor.dtype()) ? bits ^ sign_bit : bits;
  }
  const double value = tensor.get_float(index);
  if (std::isnan(value)) return std::numeric_limits<uint64_t>::max();
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : value);
  return value < 0 ? ~bits : bits | sign_bit;
}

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

  bool overlaps(const Box& other, float limit) const {
    const float width = std::min(right, other.right) - std::max(left, other.left);
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    if (width <= 0 || height <= 0) return false;
    const float shared = width * height;
    return shared / (area() + other.area() - shared) > limit;
  }

  float left = 0;
  float right = 0;
  float top = 0;
  float bottom = 0;
};

/// The boxes kept of one class, best first.
std::vector<int64_t> select_boxes(std::span<const float> boxes, std::span<const float> scores,
                                  const SuppressionLimits& limits, bool centered) {
  std::vector<int64_t> candidates;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (scores[i] > limits.score) candidates.push_back(i);
  }
  std::stable_sort(candidates.begin(), candidates.end(),
                   [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
  std::vector<int64_t> selected;
  std::vector<Box> kept;
  for (const int64_t candidate : candidates) {
    if (std::ssize(kept) >= limits.boxes_per_class) break;
    const Box box(boxes.subspan(4 * candidate).first<4>(), centered);
    const auto hides = [&](const Box& better) { return box.overlaps(better, limits.overlap); };
    if (std::any_of(kept.begin(), kept.end(), hides)) continue;
    kept.push_back(box);
    selected.push_back(candidate);
  }
  return selected;
}

}  // namespace

void sort_along(const Tensor& input, size_t axis, bool descending, const Tensor& values,
                const Tensor& places) {
  const int64_t extent = input.shape()[axis];
  const int64_t kept = values.shape()[axis];
  if (kept > extent) throw InputError("cannot take the first {} of {} elements", kept, extent);
  if (values.element_count() == 0) return;
  int64_t stride = 1;
  for (size_t inner = axis + 1; inner < input.shape().size(); ++inner) {
    stride *= input.shape()[inner];
  }
  const int64_t width = byte_size(input.dtype());
  std::vector<std::pair<uint64_t, int64_t>> order(extent);  // The places break ties.
  for (int64_t line = 0; line < input.element_count() / extent; ++line) {
    const int64_t from = line / stride * extent * stride + line % stride;
    const int64_t to = line / stride * kept * stride + line % stride;
    for (int64_t i = 0; i < extent; ++i) {
      const uint64_t key = sort_key(input, from + i * stride);
      order[i] = {descending ? ~key : key, i};
    }
    std::nth_element(order.begin(), order.begin() + kept - 1, order.end());
    std::sort(order.begin(), order.begin() + kept);
    for (int64_t i = 0; i < kept; ++i) {
      places.elements<int64_t>()[to + i * stride] = order[i].second;
      std::memcpy(&values.bytes()[(to + i * stride) * width],
                  &input.bytes()[(from + order[i].second * stride) * width], width);
    }
  }
}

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
