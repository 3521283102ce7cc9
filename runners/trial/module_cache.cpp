#include "runners/trial/module_cache.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <thread>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/base/host_lock.h"
#include "runtime/target/topology.h"

namespace hone {
namespace {

constexpr size_t most_modules = 256;

}  // namespace

BuiltModule ModuleCache::build_one(const TrialTask& task, const TrialCode& code) const {
  if (!builder_) return {{}, Failure::build_error, "this runner has no compiler"};
  try {
    return {builder_(task, code.schedule), Failure::none, {}};
  } catch (const BuildInterrupted&) {
    return {};
  } catch (const Error& error) {
    return {{}, Failure::build_error, error.what()};
  } catch (const std::bad_alloc&) {
    return {{}, Failure::build_error, "out of memory"};
  } catch (const std::exception& error) {
    return {{}, Failure::compiler_bug, error.what()};
  }
}

std::vector<BuiltModule> ModuleCache::build(const ContentHash& key, const TrialTask& task,
                                            std::span<const TrialCode* const> codes,
                                            const std::stop_token& stop) {
  if (modules_.size() > most_modules) older_ = std::exchange(modules_, {});
  std::set<const BuiltModule*> queued;
  std::vector<std::pair<const TrialCode*, BuiltModule*>> missing;
  for (const TrialCode* code : codes) {
    if (!code->module.empty()) continue;
    modules_.insert(older_.extract({key, code->schedule}));
    BuiltModule& module = modules_[{key, code->schedule}];
    if (module.failure == Failure::interrupted && queued.insert(&module).second) {
      missing.emplace_back(code, &module);
    }
  }

  if (!missing.empty()) {
    static const auto cores = static_cast<size_t>(usable_cores());
    const HostLock lock(HostLock::Purpose::work, stop);
    std::atomic<size_t> next = 0;
    const auto build_some = [&] {
      for (size_t i = next++; i < missing.size() && !stop.stop_requested(); i = next++) {
        *missing[i].second = build_one(task, *missing[i].first);
      }
    };
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min(cores, missing.size())) helpers.emplace_back(build_some);
    build_some();
  }

  std::vector<BuiltModule> results;
  for (const TrialCode* code : codes) {
    results.push_back(code->module.empty() ? modules_.at({key, code->schedule})
                                           : BuiltModule{code->module, Failure::none, {}});
  }
  return results;
}

}  // namespace hone
