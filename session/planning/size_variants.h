#pragma once

#include <vector>

#include "compiler/module/build_module.h"
#include "session/model/model.h"

namespace hone {

struct TimedSchedule {
  Schedule schedule;
  double ratio = 1;  ///< Its time over the default's.
};

/// Sizes at which a kernel was tuned, or that the user asked for.
struct WantedSize {
  Dimensions sizes;
  /// Those that were confirmed, from the fastest on. With none, the default is wanted.
  std::vector<TimedSchedule> schedules;
};

/// A variant for each wanted size, in order, and then for the kernel's standard sizes.
///
/// A wanted size's variant serves only that size, since tiles made for 13 rows are slow on 16.
/// Sizes that depend on data seldom recur, so theirs serve those nearby too. A decoder's
/// serves a range of pasts.
///
/// They read one packing of the kernel's constants where that costs little speed, so that a module
/// stores each weight once. A second packing is kept where it pays, so no size runs slower than its
/// default for the sake of another.
std::vector<SizeVariant> choose_variants(const Model& model, const ModelKernel& kernel,
                                         const std::vector<WantedSize>& wanted);

}  // namespace hone
