#pragma once

#include <stop_token>

namespace hone::cli {

/// From now on, Ctrl-C ends the process at once with status 130.
void exit_on_interrupt();

/// From now on, Ctrl-C, SIGTERM and SIGHUP request a stop, so that the command can keep its work; a
/// second signal ends the process. Poll the token: a callback on it would run inside the signal
/// handler.
std::stop_token stop_on_interrupt();

}  // namespace hone::cli
