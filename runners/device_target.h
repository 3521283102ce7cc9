#pragma once

#include <string>

#include "runtime/target/target.h"

namespace hone {

/// The target of "cpu", or of a GPU such as "cuda:0", which becomes the chosen one of its API. A
/// child process asks the driver, so that workers forked from this one can still use it. Call it
/// before starting any thread. Throws `InputError` when there is no such device.
Target choose_target(const std::string& device);

/// Whether timings on the device hold for the target: it is that model of device, with all or some
/// of its instructions and threads. Hardware threads may give it more than its own, `most_threads`.
bool is_part_of(const Target& target, const Target& device, int most_threads = 0);

}  // namespace hone
