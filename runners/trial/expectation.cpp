#include "runners/trial/expectation.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runners/trial/inputs.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// One may move an element little by chance. All of eight pairs do so less than once in 1e8.
constexpr int most_nudges = 16;

std::optional<std::string> mismatch_of(const Tensor& actual, const Reference& reference) {
  const std::vector<int64_t>& shape = reference.expected().shape();
  if (actual.shape() == shape) return reference.find_mismatch(actual);
  return fmt::format("its shape is [{}] and should be [{}]", fmt::join(actual.shape(), ", "),
                     fmt::join(shape, ", "));
}

}  // namespace

Expectation::Expectation(std::vector<Tensor> inputs, const Computation& exact, double tolerance)
    : inputs_(std::move(inputs)), tolerance_(tolerance) {
  for (const Tensor& output : exact(inputs_)) references_.emplace_back(output, tolerance);
}

std::vector<std::optional<std::string>> Expectation::find_mismatches(std::vector<Tensor> actual,
                                                                     const Computation& exact) {
  const bool can_nudge = exact && std::ranges::any_of(inputs_, [](const Tensor& input) {
                           return is_float(input.dtype());
                         });
  for (bool is_copied = false;; allow_another_nudge(exact)) {
    std::vector<std::optional<std::string>> mismatches;
    for (size_t i = 0; i < references_.size(); ++i)
      mismatches.push_back(mismatch_of(actual.at(i), references_[i]));
    const bool all_agree =
        std::ranges::none_of(mismatches, [](const auto& each) { return each.has_value(); });
    if (all_agree || !can_nudge || nudges_ == most_nudges) return mismatches;
    if (!std::exchange(is_copied, true)) std::ranges::transform(actual, actual.begin(), copy_of);
  }
}

void Expectation::allow_another_nudge(const Computation& exact) {
  // They come in opposite pairs, so that one crosses a nearby step or kink on whichever side it is.
  const double sign = nudges_ % 2 == 0 ? 1 : -1;
  const uint64_t pair = nudges_++ / 2;
  std::vector<Tensor> inputs;
  for (const Tensor& input : inputs_) {
    const double most = std::max(tolerance_, tolerance_of(input.dtype()));
    inputs.push_back(nudged(input, sign * most, pair * 1009 + inputs.size()));
  }
  try {
    const std::vector<Tensor> outputs = exact(inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].shape() == references_[i].expected().shape()) references_[i].allow(outputs[i]);
    }
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): an index left its range.
  }
}

}  // namespace hone
