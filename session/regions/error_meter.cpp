#include "session/regions/error_meter.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/base/hash.h"

namespace hone {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();

/// A class or an index that is near the right one is no less wrong.
double error_of_labels(const Tensor& actual, const Tensor& expected) {
  double changed = 0;
  for (int64_t i = 0; i < expected.element_count(); ++i)
    changed += actual.get_integer(i) != expected.get_integer(i) ? 1 : 0;
  return changed == 0 ? 0 : std::sqrt(changed / static_cast<double>(expected.element_count()));
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return infinite;
  if (!is_float(expected.dtype())) return error_of_labels(actual, expected);
  double error = 0;
  double size = 0;
  for (int64_t i = 0; i < expected.element_count(); ++i) {
    const double got = actual.get_float(i);
    const double wanted = expected.get_float(i);
    if (std::isfinite(got) && std::isfinite(wanted)) {
      error += (got - wanted) * (got - wanted);
      size += wanted * wanted;
    } else if (got != wanted && !(std::isnan(got) && std::isnan(wanted))) {
      return infinite;
    }
  }
  return error == 0 ? 0 : std::sqrt(error / size);
}

}  // namespace

ErrorMeter::ErrorMeter(std::vector<Tensors> samples, const Run& reference)
    : samples_(std::move(samples)) {
  for (const Tensors& sample : samples_) expected_.push_back(reference(sample));
  const auto holds_floats = [](const Tensor& output) { return is_float(output.dtype()); };
  if (std::ranges::none_of(expected_.at(0), holds_floats)) {
    throw InputError(
        "--max-error needs an output of floats, since labels show no error until one changes; "
        "make the model's scores an output too");
  }
}

double ErrorMeter::error_of(const Run& run) const {
  double greatest = 0;
  for (size_t sample = 0; sample < samples_.size(); ++sample) {
    const Tensors outputs = run(samples_[sample]);
    for (size_t i = 0; i < outputs.size(); ++i)
      greatest = std::max(greatest, relative_error(outputs[i], expected_[sample].at(i)));
  }
  return greatest;
}

double ErrorMeter::margin() const {
  // The norm of n independent errors has a relative deviation of 1 / sqrt(2 n). This allows for two
  // of those, and for a tenth more because inputs differ.
  double fewest = infinite;
  for (size_t output = 0; output < expected_.at(0).size(); ++output) {
    double count = 0;
    for (const Tensors& outputs : expected_)
      count += static_cast<double>(outputs[output].element_count());
    if (count > 0 && is_float(expected_[0][output].dtype())) fewest = std::min(fewest, count);
  }
  return 1.1 + std::sqrt(2 / fewest);
}

std::string ErrorMeter::hash() const {
  std::string text;
  for (const Tensors& sample : samples_) {
    for (const Tensor& tensor : sample) {
      const std::span<const std::byte> bytes = tensor.bytes();
      const ContentHash own =
          content_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
      text += fmt::format("{} {}\n", fmt::join(tensor.shape(), "x"), to_string(own));
    }
  }
  return to_string(content_hash(text));
}

}  // namespace hone
