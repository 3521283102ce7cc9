#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/module/build_module.h"
#include "session/planning/compile_options.h"

/// Choosing the schedules that a model is compiled with.
namespace hone {

class Database;
class Verdict;

enum class ScheduleOrigin : uint8_t {
  tuned,     ///< Checked and timed on this target, even if the default won.
  analytic,  ///< The default.
};

/// "tuned" or "default".
std::string_view to_string(ScheduleOrigin origin);

/// The schedules that one kernel is compiled with.
struct KernelPlan {
  std::string name;
  bool tunable = true;
  ScheduleOrigin origin = ScheduleOrigin::analytic;
  std::string reason;  ///< Why it is not tuned, or why its winner is not used.
  std::vector<SizeVariant> variants;
  size_t wanted = 0;  ///< How many of them come first for being tuned or asked for.

  bool lacks_tuning() const { return tunable && origin != ScheduleOrigin::tuned; }
};

/// A plan for each of `model.kernels`. Throws `InputError` for a file that is no tuning database.
std::vector<KernelPlan> plan_kernels(const Model& model, const CompileOptions& options);
/// The same, under this verdict in place of the stored one.
std::vector<KernelPlan> plan_kernels(const Model& model, const CompileOptions& options,
                                     const Database& database, const Verdict& verdict);

}  // namespace hone
