#include "api/size_variants.h"

#include <limits>
#include <map>
#include <string>
#include <utility>

#include "compiler/kernel/canonical.h"
#include "compiler/lower/lower.h"

namespace hone {
namespace {

/// A guess at how much slower a size runs on another size's schedule.
constexpr double borrowed_slowdown = 1.3;

class Packings {
 public:
  Packings(const Kernel& kernel, const Target& target) : kernel_(kernel), target_(target) {}

  /// Text that is equal for schedules that pack alike.
  const std::string& of(const TimedSchedule& timed) {
    const auto [entry, is_new] = known_.try_emplace(&timed);
    if (is_new) {
      const std::optional<Kernel> prepare = lower(kernel_, timed.schedule, target_).prepare;
      if (prepare) entry->second = canonical_text(*prepare);
    }
    return entry->second;
  }

  const TimedSchedule* fastest_with(const std::string& packing, const TunedSize& size) {
    for (const TimedSchedule& timed : size.schedules) {
      if (of(timed) == packing) return &timed;
    }
    return nullptr;
  }

 private:
  const Kernel& kernel_;
  const Target& target_;
  std::map<const TimedSchedule*, std::string> known_;
};

}  // namespace

std::vector<SizeVariant> choose_variants(const Kernel& kernel, const Target& target,
                                         const std::vector<TunedSize>& tuned) {
  if (tuned.size() == 1) return {{tuned[0].schedules[0].schedule, tuned[0].sizes}};
  Packings packings(kernel, target);
  std::vector<SizeVariant> best;
  double least_slowdown = std::numeric_limits<double>::infinity();
  for (const TunedSize& leader : tuned) {
    std::vector<SizeVariant> variants;
    double slowdown = 1;
    for (const TunedSize& size : tuned) {
      const TimedSchedule* found = packings.fastest_with(packings.of(leader.schedules[0]), size);
      if (found != nullptr) variants.push_back({found->schedule, size.sizes});
      slowdown *= found != nullptr ? found->ratio / size.schedules[0].ratio : borrowed_slowdown;
    }
    if (best.empty() || slowdown < least_slowdown) {
      least_slowdown = slowdown;
      best = std::move(variants);
    }
  }
  return best;
}

}  // namespace hone
