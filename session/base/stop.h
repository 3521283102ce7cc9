#pragma once

#include <stop_token>

#include "runtime/base/error.h"

namespace hone {

/// Ends work that has nothing to show unless it is finished.
inline void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error("interrupted");
}

}  // namespace hone
