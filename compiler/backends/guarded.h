#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/kernel/rename.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

/// A schedule with a guarded rewrite is lowered as three kernels, which run as one:
///
///     passes = guard(x);  if (passes) y = rewritten(x);  if (!passes) y = direct(x)
namespace hone {

struct GuardedPart {
  Kernel kernel;
  Schedule schedule;
  /// It runs only if the guard's verdict is this. The guard itself always runs.
  std::optional<bool> runs_if;
};

/// The guard, the kernel under `schedule`, and the kernel under its default direct schedule. There
/// are none if no rewrite has a guard.
std::vector<GuardedPart> guarded_parts(const Kernel& kernel, const Schedule& schedule,
                                       const Target& target);

/// Gathers the arguments and the prepared constants of a kernel's parts.
class JointArguments {
 public:
  explicit JointArguments(const Kernel& kernel);

  /// Takes in a part that has these buffers, and says what to call those that are its own.
  Renaming add(const Kernel& part, const std::vector<std::string>& buffers,
               const std::optional<Kernel>& prepare);

  /// The inputs that some part reads, the outputs of `prepare()`, then the kernel's outputs.
  std::vector<std::string> arguments() const;
  std::optional<Kernel> prepare() const;

 private:
  const Kernel& kernel_;
  NameSupply names_;
  std::set<std::string> read_;
  Kernel prepare_;
};

}  // namespace hone
