#pragma once

#include <list>
#include <optional>
#include <string_view>

#include "rpc/trial.h"
#include "runners/trial/harness.h"
#include "runtime/base/hash.h"

namespace hone {

/// What a worker already has of a task, and so need not be sent.
struct Holdings {
  bool has_reference = false;
  ContentHash incumbent;  ///< Of its schedule; zero when there is none.
};

/// What a worker is to do with a module.
struct Order {
  enum class Role : uint8_t { plain, untimed, incumbent, contender, finalist };

  Role role = Role::contender;
  ContentHash schedule;
  Seconds limit{};  ///< For one call. A candidate gets ten of the default's calls on top.
  double incumbent_ratio = 1;
};

/// A worker's state. It keeps the harnesses and incumbents of recent tasks, as far as memory
/// allows, because a model's tasks take turns.
class Workbench {
 public:
  explicit Workbench(int64_t memory_bytes) : memory_bytes_(memory_bytes) {}

  /// The orders that follow are for this task. `key` tells it from all others.
  Holdings select(const ContentHash& key, const TrialTask& task);

  /// Only contenders and finalists are timed. Their ratios are to the incumbent.
  Measurement carry_out(const Order& order, std::string_view module);

 private:
  struct CachedTask {
    ContentHash key;
    Harness harness;
    std::optional<LoadedCode> incumbent;
    ContentHash incumbent_schedule;
    double incumbent_seconds = 0;
    double untimed_seconds = 0;  ///< Of each call, to restore its in-out arguments.
  };

  void make_room();
  static Measurement time_against_incumbent(CachedTask& cached, const LoadedCode& code,
                                            bool at_length);

  int64_t memory_bytes_;
  Target target_;
  std::optional<Executor> executor_;
  std::optional<ColdMemory> cold_memory_;
  std::list<CachedTask> cache_;  ///< The most recently selected first.
};

}  // namespace hone
