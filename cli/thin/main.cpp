#include "cli/runner_command.h"

int main(int argc, char** argv) {
  using namespace hone::cli;
  const auto describe = [](Command command) {
    command.example("hone-runner --tracker lab:7463 --key pi5 --token-file token");
    describe_runner(command, {});
  };
  return Command::run("hone-runner", "Serve this machine to a Hone tracker, without a compiler",
                      argc, argv, describe);
}
