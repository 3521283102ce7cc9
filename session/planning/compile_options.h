#pragma once

#include "session/model/model.h"
#include "session/remote/target.h"

namespace hone {

struct CompileOptions {
  TargetRequest target;  ///< Its database also gives the schedules. A missing one is not created.
  DimensionSizes sizes;  ///< For a dimension that it leaves out, every recorded size is used.
  bool untuned = false;  ///< Ignore the database.
  bool allow_winograd = true;
  IsGiven is_given;  ///< Keeps the weights that the caller will replace as inputs.
};

}  // namespace hone
