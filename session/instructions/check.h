#pragma once

#include <functional>
#include <set>
#include <stop_token>
#include <string>

#include "session/model/model.h"
#include "session/remote/fleet.h"

/// A matrix instruction that no hardware has confirmed is tried on a device before its first use.
namespace hone {

/// Gives the devices that a model's target stands for, or null if none is at hand. It is called
/// only when there is something to try.
using DevicesAtHand = std::function<Fleet*()>;

/// Runs a trial of each such instruction that the model's kernels could use, unless its result is
/// remembered. Those that fail are barred, and `model.warn` is told. Throws `Error` if stopped.
void check_instructions(Model& model, const DevicesAtHand& devices, const std::stop_token& stop);

/// Tells `model.warn` of those among `used` that have never been tried on the model's target.
void warn_of_unchecked(const Model& model, const std::set<std::string>& used);

}  // namespace hone
