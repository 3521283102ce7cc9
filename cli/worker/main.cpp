#include "runners/trial/worker.h"
#include "runtime/devices/plugin/plugin.h"

// libhone starts this program, since the process that it is loaded into may not be safe to fork.
// Its arguments are that process's plug-ins.
int main(int argc, char** argv) try {
  for (int i = 1; i < argc; ++i) hone::Plugin::load(argv[i]);
  hone::serve_workers();
} catch (const std::exception&) {
  return 1;
}
