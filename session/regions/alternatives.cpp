#include "session/regions/alternatives.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "compiler/module/parallel.h"
#include "runtime/base/host_lock.h"

namespace hone {
namespace {

/// The analytic model is often wrong by this much, so a smaller loss may turn out a gain.
constexpr double most_ratio = 1.1;
/// Of the model's time. The whole model's check could not see what a smaller region gains.
constexpr double least_share = 0.01;

/// The analytic model's time for tasks with their default schedules. Several threads may use it.
class Estimates {
 public:
  explicit Estimates(const std::vector<ModelRun>& runs) : runs_(runs) {}

  /// Of the model's kernels that have one of these texts, in one run on average.
  double seconds(const Model& model, const std::set<std::string>& kernels) {
    double total = 0;
    for (const ModelTask& task : tasks_of(model, runs_)) {
      if (kernels.contains(task.kernel->text)) total += task.calls * seconds(model, task);
    }
    return total;
  }

 private:
  double seconds(const Model& model, const ModelTask& task) {
    const std::pair key(task.kernel->text, task.sizes);
    if (const std::scoped_lock lock(mutex_); known_.contains(key)) return known_.at(key);
    const Space space(task.kernel->kernel, model.target,
                      space_options(model, *task.kernel, task.sizes));
    const double seconds = space.estimate(space.schedule_at(space.best_points().front())).seconds;
    const std::scoped_lock lock(mutex_);
    return known_[key] = seconds;
  }

  const std::vector<ModelRun>& runs_;
  std::mutex mutex_;
  std::map<std::pair<std::string, Dimensions>, double> known_;
};

/// Those that one calls more often than the other. None if the sizes of any depend on data.
std::set<std::string> differing_kernels(const Model& first, const Model& second) {
  std::map<std::string, int64_t> surplus;
  for (const ModelKernel& kernel : first.kernels) surplus[kernel.text] += std::ssize(kernel.calls);
  for (const ModelKernel& kernel : second.kernels) surplus[kernel.text] -= std::ssize(kernel.calls);
  std::set<std::string> texts;
  for (const Model* model : {&first, &second}) {
    for (const ModelKernel& kernel : model->kernels) {
      if (surplus[kernel.text] == 0) continue;
      if (!kernel.tunable) return {};
      texts.insert(kernel.text);
    }
  }
  return texts;
}

std::vector<Weighed> changes_to(const Model& model, const std::vector<Weighed>& known) {
  std::set<std::pair<std::string, std::string>> seen;
  for (const Weighed& change : known) seen.emplace(change.region, change.alternative);
  std::vector<Weighed> changes;
  for (const Region& region : model.regions) {
    if (region.kind == Region::Kind::precision) continue;
    const std::string key = key_of(region);
    if (model.decisions.chosen.contains(key)) continue;
    for (const std::string& alternative : std::span(region.alternatives).subspan(1)) {
      if (seen.emplace(key, alternative).second) changes.push_back({key, alternative});
    }
  }
  return changes;
}

}  // namespace

bool Alternative::overlaps(const Alternative& other) const {
  return std::ranges::any_of(kernels,
                             [&](const auto& text) { return other.kernels.contains(text); });
}

Alternatives list_alternatives(const Variants& variants, const Model& model,
                               const std::vector<ModelRun>& runs, const std::vector<Weighed>& known,
                               const std::stop_token& stop) {
  const std::vector<Weighed> changes = changes_to(model, known);
  if (changes.empty()) return {};
  const HostLock lock(HostLock::Purpose::work, stop);
  Estimates estimates(runs);
  std::vector<double> own(model.kernels.size());
  for_each_in_parallel(own.size(), [&](size_t i) {
    if (!stop.stop_requested()) own[i] = estimates.seconds(model, {model.kernels[i].text});
  });
  double whole = 0;
  for (const double seconds : own) whole += seconds;

  std::vector<std::optional<Alternative>> found(changes.size());
  for_each_in_parallel(changes.size(), [&](size_t i) {
    if (stop.stop_requested()) return;
    Chosen chosen = model.decisions.chosen;
    chosen[changes[i].region] = changes[i].alternative;
    auto changed = std::make_shared<Model>(variants.prepare(chosen));
    Alternative& alternative =
        found[i].emplace(Alternative{changes[i], differing_kernels(model, *changed)});
    const double before = estimates.seconds(model, alternative.kernels);
    if (before <= least_share * whole) return;
    const double after = estimates.seconds(*changed, alternative.kernels);
    alternative.change.ratio = after / before;
    alternative.saving = (most_ratio * before - after) / whole;
    if (alternative.saving > 0) alternative.model = std::move(changed);
  });

  Alternatives listed{.run_time = std::chrono::duration<double>(whole) * runs.size()};
  for (std::optional<Alternative>& alternative : found) {
    if (alternative && alternative->model) {
      listed.promising.push_back(std::move(*alternative));
    } else if (alternative) {
      listed.ruled_out.push_back(alternative->change);
    }
  }
  std::ranges::stable_sort(listed.promising, std::greater(), &Alternative::saving);
  return listed;
}

std::vector<std::vector<Alternative>> without_overlaps(
    const std::vector<Alternative>& alternatives) {
  std::vector<std::vector<Alternative>> groups;
  for (const Alternative& alternative : alternatives) {
    const auto has_room = [&](const std::vector<Alternative>& group) {
      return std::ranges::none_of(group,
                                  [&](const auto& each) { return each.overlaps(alternative); });
    };
    const auto group = std::ranges::find_if(groups, has_room);
    (group == groups.end() ? groups.emplace_back() : *group).push_back(alternative);
  }
  return groups;
}

}  // namespace hone
