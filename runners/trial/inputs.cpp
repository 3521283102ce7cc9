#include "runners/trial/inputs.h"

#include <cmath>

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

}  // namespace

void fill_uniform(const Tensor& tensor, double low, double high, uint64_t seed) {
  const uint32_t stream = mix(static_cast<uint32_t>(seed) ^ mix(static_cast<uint32_t>(seed >> 32)));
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

}  // namespace hone
