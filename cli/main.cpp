#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace hone::cli;
  const auto describe = [](Command hone) {
    hone.example(
        "hone tune model.onnx --time 5m\n"
        "  hone compile model.onnx -o model.hmod\n"
        "  hone run model.hmod input.npy --output-dir out");
    add_tune(hone);
    add_compile(hone);
    add_run(hone);
    add_bench(hone);
    add_verify(hone);
    add_show(hone);
    add_target(hone);
    add_db(hone);
    add_report(hone);
    add_tracker(hone);
    add_runner(hone);
    add_devices(hone);
    add_credential(hone);
  };
  return Command::run("hone",
                      "Finds the fastest way to run a model's kernels, and compiles with it", argc,
                      argv, describe);
}
