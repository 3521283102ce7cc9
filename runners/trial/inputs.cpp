#include "runners/trial/inputs.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hone {
namespace {

/// MurmurHash3's finaliser. Hashing a counter carries no state between elements, so loops over it
/// vectorise.
uint32_t mix(uint32_t bits) {
  bits = (bits ^ (bits >> 16)) * 0x85ebca6bU;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35U;
  return bits ^ (bits >> 16);
}

/// At least 0 and below 1.
float draw(uint32_t stream, size_t index) {
  return static_cast<float>(static_cast<int32_t>(mix(stream + static_cast<uint32_t>(index)) >> 8)) *
         0x1p-24F;
}

uint32_t stream_of(uint64_t seed) {
  return mix(static_cast<uint32_t>(seed) ^ mix(static_cast<uint32_t>(seed >> 32)));
}

/// Random places in a tensor that is not empty.
class Positions {
 public:
  Positions(const Tensor& tensor, uint64_t seed)
      : count_(tensor.element_count()), stream_(stream_of(seed)) {}

  int64_t next() { return mix(stream_++) % count_; }

  /// The ends of a run that holds a third of the elements.
  std::pair<int64_t, int64_t> next_run() {
    const int64_t length = count_ / 3;
    const int64_t first = next() % (count_ - length);
    return {first, first + length};
  }

 private:
  int64_t count_;
  uint32_t stream_;
};

void add_outliers(const Tensor& tensor, Positions positions) {
  double low = 0;
  double high = 0;
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    low = std::min(low, tensor.get_float(i));
    high = std::max(high, tensor.get_float(i));
  }
  const double largest = std::max(-low, high);
  // Positive elements may be the factors of a long product, which must not overflow.
  const double scale = low < 0 ? 3 / largest : 1;
  const auto [first, end] = positions.next_run();
  for (int64_t i = first; i < end; ++i)
    tensor.set_float(i, std::round(tensor.get_float(i) * scale));
  for (int64_t left = std::min<int64_t>(4, 1 + tensor.element_count() / 1024); left > 0; --left) {
    const int64_t position = positions.next();
    tensor.set_float(position, std::copysign(1e4 * largest, tensor.get_float(position)));
  }
}

void add_non_finite(const Tensor& tensor, Positions positions) {
  const auto [first, end] = positions.next_run();
  for (int64_t i = first; i < end; ++i) tensor.set_float(i, 0);
  for (const double value : {INFINITY, -INFINITY, NAN}) tensor.set_float(positions.next(), value);
}

}  // namespace

void fill_uniform(const Tensor& tensor, double low, double high, uint64_t seed) {
  const uint32_t stream = stream_of(seed);
  if (tensor.dtype() == DType::f32) {
    const std::span<float> elements = tensor.elements<float>();
    const auto base = static_cast<float>(low);
    const auto width = static_cast<float>(high - low);
    for (size_t i = 0; i < elements.size(); ++i) elements[i] = base + width * draw(stream, i);
    return;
  }
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const double fraction = draw(stream, static_cast<size_t>(i));
    if (is_float(tensor.dtype())) {
      tensor.set_float(i, low + (high - low) * fraction);
    } else {
      tensor.set_integer(i, static_cast<int64_t>(low + std::floor((high - low + 1) * fraction)));
    }
  }
}

void sort_integers(const Tensor& tensor) {
  std::vector<int64_t> elements;
  for (int64_t i = 0; i < tensor.element_count(); ++i) elements.push_back(tensor.get_integer(i));
  std::ranges::sort(elements);
  for (int64_t i = 0; i < tensor.element_count(); ++i) tensor.set_integer(i, elements[i]);
}

std::string_view to_string(Oddity oddity) {
  return oddity == Oddity::outliers ? "outliers and small integers" : "NaNs, infinities and zeros";
}

Tensor with_oddity(const Tensor& tensor, Oddity oddity, uint64_t seed) {
  if (!is_float(tensor.dtype()) || tensor.element_count() == 0) return tensor;
  const Tensor odd = copy_of(tensor);
  (oddity == Oddity::outliers ? add_outliers : add_non_finite)(odd, Positions(odd, seed));
  return odd;
}

bool is_data(const Tensor& tensor) {
  return is_float(tensor.dtype()) && tensor.element_count() >= 64;
}

Tensor nudged(const Tensor& tensor, double most, uint64_t seed) {
  if (!is_float(tensor.dtype())) return tensor;
  const uint32_t stream = stream_of(seed);
  const Tensor result(tensor.dtype(), tensor.shape());
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    const double share = most * (2 * draw(stream, static_cast<size_t>(i)) - 1);
    result.set_float(i, tensor.get_float(i) * (1 + share));
  }
  return result;
}

Tensor copy_of(const Tensor& tensor) {
  const Tensor copy(tensor.dtype(), tensor.shape());
  std::ranges::copy(tensor.bytes(), copy.bytes().begin());
  return copy;
}

}  // namespace hone
