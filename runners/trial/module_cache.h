#pragma once

#include <map>
#include <span>
#include <stop_token>
#include <string>

#include "runners/trial/trial_runner.h"
#include "runtime/base/hash.h"

namespace hone {

/// A trial module, or why there is none.
struct BuiltModule {
  std::string bytes;
  Failure failure = Failure::interrupted;
  std::string detail;
};

/// Builds trial modules on all cores and remembers the recent ones, since a contender comes back as
/// a finalist and then as the incumbent.
class ModuleCache {
 public:
  explicit ModuleCache(TrialBuilder builder) : builder_(std::move(builder)) {}

  /// One result for each of `codes`. `key` tells the task from all others.
  std::vector<BuiltModule> build(const ContentHash& key, const TrialTask& task,
                                 std::span<const TrialCode* const> codes,
                                 const std::stop_token& stop);

 private:
  BuiltModule build_one(const TrialTask& task, const TrialCode& code) const;

  TrialBuilder builder_;
  /// A module moves back to the first when it is used, so only idle ones are forgotten.
  std::map<std::pair<ContentHash, std::string>, BuiltModule> modules_, older_;
};

}  // namespace hone
