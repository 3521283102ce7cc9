#pragma once

#include <chrono>

#include "session/remote/target.h"

/// Gives a CPU that Hone has no prices for its own. They are measured once, and kept in the user's
/// data folder, since compiling must work with no tuning database.
namespace hone {

inline constexpr std::chrono::seconds usual_patience_for_prices{20};

/// `target` is the request's, and gets the stored prices of its core. If there are none, it
/// measures them on the device that the request names, for at most `patience`.
///
/// A GPU, a known core, and a target from a file or a description stay as they are. So does a
/// target whose prices cannot be both measured and stored, so that its defaults are the same in
/// every command; the request's `notify` is then told why.
Target with_prices(Target target, const TargetRequest& request,
                   std::chrono::milliseconds patience = usual_patience_for_prices);

/// Measures them again. They replace the stored ones, if `with_prices` would use those. Throws
/// `Error`.
Target with_fresh_prices(Target target, const TargetRequest& request);

}  // namespace hone
