// Tunes examples/matmul.hone, lists what the database then holds, compiles it and runs it.
#include <hone/runtime.hpp>
#include <hone/tuning.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  using namespace hone;
  if (argc != 2) throw std::invalid_argument("usage: tune_and_run matmul.hone");

  const tuning::Options options{.db = "matmul.db"};
  tuning::tune(argv[1], {.trials = 8}, options);
  for (const tuning::Task& task : tuning::tasks(options)) {
    if (task.best) std::cout << task.name << " takes " << task.best->ms << " ms\n";
  }
  tuning::compile(argv[1], {.file = "matmul.hmod", .require_tuned = true}, options);

  const runtime::Module module = runtime::Module::load("matmul.hmod");
  runtime::Executor executor(module.threads());
  const std::vector<float> a(251 * 509, 1);
  const std::vector<float> b(509 * 127, 2);
  std::vector<float> c(251 * 127);
  executor.run_into(module.function(),
                    {runtime::view(a.data(), {251, 509}), runtime::view(b.data(), {509, 127})},
                    {runtime::view(c.data(), {251, 127})});
  std::cout << "c[0, 0] = " << c[0] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
