#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/schedule/choices.h"
#include "compiler/schedule/rewrites/rewrites.h"
#include "compiler/schedule/schedule.h"
#include "runtime/target/target.h"

namespace hone {

/// A family of schedules that share their rewrites and overall shape. Its choices are independent:
/// every combination is legal, though two may give the same schedule.
struct Family {
  std::string name;
  std::vector<Choice> choices;

  double size() const;  ///< The number of its points.
};

struct Point {
  size_t family = 0;
  Selection options;  ///< One for each of the family's choices.

  auto operator<=>(const Point&) const = default;
};

/// What the analytic model makes of a schedule, without lowering it.
struct Estimate {
  double seconds = 0;
  std::vector<float> features;  ///< As many, and with the same meaning, for every kernel.
};

/// The narrowest type that the factors of an `f32` product may be rounded to.
enum class ProductPrecision : uint8_t { full, tf32 };

/// The circumstances of a task that its kernel and target do not show.
struct SpaceOptions {
  /// The sizes to plan for. The schedules stay legal at every size.
  Bindings sizes;
  /// The model's weights do not fit in cache, so each call finds its constants in memory.
  bool cold_constants = false;
  Accuracy accuracy = Accuracy::guarded;  ///< The loosest class of rewrite that may be used.
  ProductPrecision precision = ProductPrecision::full;
};

/// The schedules worth trying for a kernel on a target. Use one from one thread at a time.
class Space {
 public:
  Space(const Kernel& kernel, const Target& target, const SpaceOptions& options = {});

  const std::vector<Family>& families() const;
  double size() const;
  Schedule schedule_at(const Point& point) const;

  /// The point whose schedule is most like `schedule`, which may come from another shape.
  Point nearest_point(const Schedule& schedule) const;

  /// Takes any schedule of the kernel, in the space or not. Throws `IllegalSchedule`.
  Estimate estimate(const Schedule& schedule) const;

  /// The analytic model's best point in each family, best first. The first is the default.
  std::vector<Point> best_points() const;

  /// The analytic model's best schedule among those that `accepts`, as far as it can be reached
  /// from `start`, which is accepted and may be the result.
  Schedule best_from(const Schedule& start,
                     const std::function<bool(const Schedule&)>& accepts) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

Schedule default_schedule(const Kernel& kernel, const Target& target,
                          const SpaceOptions& options = {});

}  // namespace hone
