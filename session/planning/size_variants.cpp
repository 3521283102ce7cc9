#include "session/planning/size_variants.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "compiler/backends/compile_kernel.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/sizes.h"
#include "compiler/module/variant_extents.h"
#include "runtime/vm/sizes.h"
#include "session/model/decoder_sizes.h"
#include "session/model/likely_sizes.h"

namespace hone {
namespace {

/// A second packing pays for its memory if sharing one would cost more than this. An estimate must
/// promise more than a measurement.
constexpr double measured_loss = 1.03;
constexpr double estimated_loss = 1.15;

/// Extents this near to another standard size's need no variant.
constexpr double near_standard = 2;

/// A decoder's past differs in every step, and the last piece of a prompt is shorter than the rest.
/// So its variant serves a range of both.
void add_range(SizeVariant& variant, const ModelKernel& kernel, const DecoderSizes& decoder) {
  // Among this many rows, a tile's tail costs little.
  constexpr int64_t many_tokens = 32;
  constexpr int64_t longer_context = 4;
  const std::vector<std::string> sizes = sizes_of(kernel.kernel);
  const std::vector<std::string>& names = kernel.calls[0];
  int64_t tokens = 1;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (decoder.tokens.contains(names[i])) tokens = variant.sizes.at(sizes[i]);
  }
  variant.least = variant.most = variant.sizes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    int64_t& least = variant.least.at(sizes[i]);
    int64_t& most = variant.most.at(sizes[i]);
    if (decoder.pasts.contains(names[i]) || names[i] == decoder.total) {
      least = 0;
      most = longer_context * (most + tokens);
    } else if (decoder.tokens.contains(names[i]) && tokens >= many_tokens) {
      least -= least / 4;
    }
  }
}

class VariantChooser {
 public:
  VariantChooser(const Model& model, const ModelKernel& kernel)
      : model_(model), kernel_(kernel), extents_(variant_extents(kernel.kernel)) {}

  std::vector<SizeVariant> choose(const std::vector<WantedSize>& wanted) && {
    if (sizes_of(kernel_.kernel).empty() && !wanted.empty()) {
      return {{schedule_for(wanted[0])}};
    }
    // These come first, so that they are the same as in the untuned module.
    for (const Dimensions& sizes : standard_sizes(model_, kernel_)) {
      const auto serves = [&](const SizeVariant& variant) {
        return vm::ratio_between(extents_at(variant.sizes), extents_at(sizes)) <= near_standard;
      };
      if (std::ranges::none_of(variants_, serves)) variants_.push_back({default_for(sizes), sizes});
    }
    const auto standard = std::ssize(variants_);
    const std::optional<DecoderSizes> decoder = decoder_sizes(model_);
    for (const WantedSize& size : wanted) {
      variants_.push_back({schedule_for(size), size.sizes, kernel_.tunable});
      if (decoder && kernel_.tunable) add_range(variants_.back(), kernel_, *decoder);
    }
    std::ranges::rotate(variants_, variants_.begin() + standard);
    return std::move(variants_);
  }

 private:
  std::vector<int64_t> extents_at(const Dimensions& sizes) const {
    return evaluate_shape(extents_, {sizes.begin(), sizes.end()});
  }

  /// Text that is equal for schedules that pack alike.
  const std::string& packing_of(const Schedule& schedule) {
    const auto [entry, is_new] = packings_.try_emplace(to_text(schedule));
    if (is_new) {
      const std::optional<Kernel> prepare =
          generator_for(schedule, model_.target)
              .preparation(kernel_.kernel, schedule, model_.target);
      if (prepare) entry->second = canonical_text(*prepare);
    }
    return entry->second;
  }

  /// Whether choosing it adds no weights worth saving to the module.
  bool is_free(const Schedule& schedule) {
    constexpr double negligible_bytes = 16 << 10;
    double bytes = 0;
    for (const Input& input : kernel_.kernel.inputs) {
      const std::optional<int64_t> count = element_count(input.type.shape).as_integer();
      if (input.is_constant)
        bytes += static_cast<double>(count.value_or(0) * byte_size(input.type.dtype));
    }
    return variants_.empty() || bytes <= negligible_bytes ||
           std::ranges::any_of(variants_, [&](const SizeVariant& variant) {
             return packing_of(variant.schedule) == packing_of(schedule);
           });
  }

  Schedule schedule_for(const WantedSize& wanted) {
    if (wanted.schedules.empty()) return default_for(wanted.sizes);
    const double slowest = measured_loss * wanted.schedules[0].ratio;
    for (const auto& [schedule, ratio] : wanted.schedules) {
      if (ratio <= std::min(1.0, slowest) && is_free(schedule)) return schedule;
    }
    return slowest < 1 || variants_.empty() ? wanted.schedules[0].schedule
                                            : default_for(wanted.sizes);
  }

  Schedule default_for(const Dimensions& sizes) {
    const Space space(kernel_.kernel, model_.target, space_options(model_, kernel_, sizes));
    Schedule best = space.schedule_at(space.best_points().front());
    if (is_free(best)) return best;
    double to_beat = estimated_loss * space.estimate(best).seconds;
    std::set<std::string> tried;
    for (const SizeVariant& variant : variants_) {
      const std::string& packing = packing_of(variant.schedule);
      if (!tried.insert(packing).second) continue;
      Schedule sharing = space.best_from(
          variant.schedule, [&](const Schedule& other) { return packing_of(other) == packing; });
      const double seconds = space.estimate(sharing).seconds;
      if (seconds >= to_beat) continue;
      to_beat = seconds;
      best = std::move(sharing);
    }
    return best;
  }

  const Model& model_;
  const ModelKernel& kernel_;
  Shape extents_;
  std::vector<SizeVariant> variants_;
  std::map<std::string, std::string> packings_;  ///< By the schedule's text.
};

}  // namespace

std::vector<SizeVariant> choose_variants(const Model& model, const ModelKernel& kernel,
                                         const std::vector<WantedSize>& wanted) {
  return VariantChooser(model, kernel).choose(wanted);
}

}  // namespace hone
