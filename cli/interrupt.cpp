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
  const auto request_stop = [](int) {
    if (!stop_source().request_stop()) _exit(interrupted);
  };
  std::signal(SIGINT, request_stop);
  std::signal(SIGTERM, request_stop);
  // A closing terminal may send two, and `nohup` asks for none.
  if (std::signal(SIGHUP, [](int) { stop_source().request_stop(); }) == SIG_IGN)
    std::signal(SIGHUP, SIG_IGN);
  return token;
}

}  // namespace hone::cli
