#pragma once

#include "rpc/generation.h"
#include "runners/benchmark.h"
#include "runtime/state/generator.h"

namespace hone {

/// A generation that can be repeated, each time from the same past.
class TimedGeneration {
 public:
  /// Throws `InputError` unless the module is a decoder.
  TimedGeneration(Executor& executor, const Module& module, const rpc::Generation& work);

  /// The time leaves out making the past.
  Milliseconds operator()();

  /// Whether a repeat runs no kernels to get its past back.
  bool keeps_its_past() { return work_.past == 0 || generator_.session().has_only_caches(); }

 private:
  Tensor tokens(int64_t count) const;

  rpc::Generation work_;
  Generator generator_;
};

}  // namespace hone
