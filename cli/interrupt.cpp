#include "cli/interrupt.h"

#include <unistd.h>

#include <csignal>

#include "cli/command.h"

namespace hone::cli {
namespace {

std::stop_source& stop_source() {
  static std::stop_source source;
  return source;
}

}  // namespace

void exit_on_interrupt() {
  std::signal(SIGINT, [](int) { _exit(interrupted); });
}

std::stop_token stop_on_interrupt() {
  std::stop_token token = stop_source().get_token();
  for (const int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int) {
      if (!stop_source().request_stop()) _exit(interrupted);
    });
  }
  return token;
}

}  // namespace hone::cli
