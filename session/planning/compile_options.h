#pragma once

#include <optional>

#include "compiler/schedule/rewrites/rewrites.h"
#include "session/model/model.h"
#include "session/remote/target.h"

namespace hone {

struct CompileOptions {
  TargetRequest target;  ///< Its database also gives the schedules. A missing one is not created.
  DimensionSizes sizes;  ///< For a dimension that it leaves out, every recorded size is used.
  bool untuned = false;  ///< Ignore the database.
  Accuracy accuracy = Accuracy::guarded;  ///< The loosest class of rewrite that may be used.
  IsGiven is_given;  ///< Keeps the weights that the caller will replace as inputs.
  AllowedPrecision precision = AllowedPrecision::full;
  /// The relative L2 error that a measured mix of precisions may have. `precision` then says only
  /// which types it may use.
  std::optional<double> max_error;
};

}  // namespace hone
