#include "cli/runner_command.h"

int main(int argc, char** argv) {
  using namespace hone::cli;
  return Command::run("hone-runner", "Serve this machine to a Hone tracker, without a compiler",
                      argc, argv, [](Command command) { describe_runner(command, {}); });
}
