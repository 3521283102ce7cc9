#include <dlfcn.h>

#include "cli/runner_command.h"

int main(int argc, char** argv) {
  using namespace hone::cli;
  // Kernels may call into these, and a worker cannot load them from within its sandbox.
  for (const char* library : {"libm.so.6", "libgcc_s.so.1"}) dlopen(library, RTLD_NOW);
  const auto describe = [](Command command) {
    command.example("hone-runner --tracker lab:7463 --key pi5 --token-file token");
    describe_runner(command, {});
  };
  return Command::run("hone-runner", "Serve this machine to a Hone tracker, without a compiler",
                      argc, argv, describe);
}
