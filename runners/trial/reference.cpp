#include "runners/trial/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace hone {
namespace {

/// The common case, in a loop that vectorises. It is false for anything that is not finite.
bool all_close(std::span<const float> actual, std::span<const float> expected, float tolerance,
               float typical) {
  int far = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const float excess =
        std::abs(actual[i] - expected[i]) - tolerance * (std::abs(expected[i]) + typical);
    far |= static_cast<int>(!(excess <= 0));
  }
  return far == 0;
}

/// The lower quartile of the finite magnitudes other than 0, from a sample. Infinite if none is.
double lower_quartile(const Tensor& tensor) {
  constexpr int64_t sample = 4096;
  const int64_t count = tensor.element_count();
  std::vector<double> magnitudes;
  for (int64_t i = 0; i < std::min(count, sample); ++i) {
    // A prime step visits all channels and rows alike.
    const double value = tensor.get_float(count <= sample ? i : i * 1'000'003 % count);
    if (value != 0 && std::isfinite(value)) magnitudes.push_back(std::abs(value));
  }
  if (magnitudes.empty()) return INFINITY;
  const auto quartile = magnitudes.begin() + std::ssize(magnitudes) / 4;
  std::ranges::nth_element(magnitudes, quartile);
  return *quartile;
}

/// Infinite if they differ and one is not finite.
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : INFINITY;
}

std::string element_text(const Tensor& tensor, int64_t index) {
  if (is_float(tensor.dtype())) return fmt::format("{:.7g}", tensor.get_float(index));
  return std::to_string(tensor.get_integer(index));
}

std::string position_text(const std::vector<int64_t>& shape, int64_t index) {
  std::string text;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    text = fmt::format("{}{}{}", index % shape[axis], text.empty() ? "" : ", ", text);
  }
  return "[" + text + "]";
}

}  // namespace

double tolerance_of(DType precision) {
  switch (precision) {
    case DType::f64:
      return 1e-10;
    case DType::f16:  // For the 16-bit types, four units in the last place.
      return 0x1p-8;
    case DType::bf16:
      return 0x1p-5;
    default:
      return 1e-4;
  }
}

Reference::Reference(Tensor expected, double tolerance)
    : expected_(std::move(expected)), tolerance_(tolerance) {
  double squares = 0;
  for (int64_t i = 0; i < expected_.element_count(); ++i) {
    const double value = expected_.get_float(i);
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++finite_count_;
  }
  if (finite_count_ == 0) return;
  // For normal numbers the two are nearly equal.
  typical_ = std::min(std::sqrt(squares / static_cast<double>(finite_count_)),
                      4 * lower_quartile(expected_));
}

void Reference::allow(const Tensor& other) {
  allowed_.resize(static_cast<size_t>(expected_.element_count()));
  for (int64_t i = 0; i < expected_.element_count(); ++i)
    allowed_[i] = std::max(allowed_[i], distance(other.get_float(i), expected_.get_float(i)));
}

void Reference::poison(const Tensor& output) const {
  const std::span<std::byte> bytes = output.bytes();
  if (is_float(output.dtype())) {
    std::ranges::fill(bytes, unwritten_float);
  } else {
    std::transform(expected_.bytes().begin(), expected_.bytes().end(), bytes.begin(),
                   [](std::byte byte) { return ~byte; });
  }
}

bool Reference::agrees(const Tensor& actual, int64_t index) const {
  const double wanted = expected_.get_float(index);
  const double error = distance(actual.get_float(index), wanted);
  if (!allowed_.empty() && allowed_[index] > 0 && error <= allowed_[index]) return true;
  if (!is_float(actual.dtype())) return actual.get_integer(index) == expected_.get_integer(index);
  return error == 0 ||
         (std::isfinite(wanted) && error <= tolerance_ * (std::abs(wanted) + typical_));
}

std::optional<std::string> Reference::find_mismatch(const Tensor& actual) const {
  if (std::memcmp(actual.bytes().data(), expected_.bytes().data(), actual.bytes().size()) == 0) {
    return std::nullopt;
  }
  if (actual.dtype() == DType::f32 &&
      all_close(actual.elements<float>(), expected_.elements<float>(),
                static_cast<float>(tolerance_), static_cast<float>(typical_))) {
    return std::nullopt;
  }
  for (int64_t i = 0; i < actual.element_count(); ++i) {
    if (agrees(actual, i)) continue;
    const auto size = static_cast<size_t>(byte_size(actual.dtype()));
    const bool is_unwritten =
        is_float(actual.dtype()) &&
        std::cmp_equal(std::ranges::count(actual.bytes().subspan(i * size, size), unwritten_float),
                       size);
    return fmt::format("{} is {} and should be {}", position_text(actual.shape(), i),
                       is_unwritten ? "not written" : element_text(actual, i),
                       element_text(expected_, i));
  }
  return std::nullopt;
}

}  // namespace hone
