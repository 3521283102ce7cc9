// Builds a program in C++, compiles it with a pass of its own over the loops, and runs it.
#include <atomic>
#include <hone/compiler.hpp>
#include <hone/runtime.hpp>
#include <iostream>

using namespace hone;

int main() {
  FunctionBuilder f("main");
  const Value x = f.parameter("x", {DType::f32, {variable("batch"), 2}});
  const Program program{{f.finish(f.apply("softmax", {x}, {{"axis", Expr(-1)}}))}};

  // Text, JSON and copies all give back an equal program.
  Program copies{copy_function(program, "main")};
  copies.functions[0].name = "main";
  for (const Program& other :
       {parse_program(to_text(program)), program_from_json(to_json(program)), copies}) {
    if (const auto difference = first_difference(program, other))
      std::cout << "they differ at " << difference->path << "\n";
  }

  std::atomic<int> loops_seen = 0;
  const auto unroll_twice = [&](const Kernel&, LoopKernel loops) {
    for_each_statement(loops, [&](Statement& statement) {
      if (auto* loop = std::get_if<For>(&statement.is)) {
        loop->unroll = 2;
        ++loops_seen;
      }
    });
    return loops;
  };
  const Model model = prepare_model(program, host_target());
  const Bytes bytes = compile(model, plan_kernels(model, CompileOptions{}), unroll_twice);
  std::cout << "unrolled " << loops_seen << " loops\n";

  const auto module = runtime::Module::from_bytes(bytes.view());
  std::vector<float> logits{1, 1, 0, 100, 3, 3};
  const auto outputs =
      runtime::Executor(1).run(module.function(), {runtime::view(logits.data(), {3, 2})});
  std::cout << "y[0, 0] = " << *static_cast<const float*>(outputs[0]->dl_tensor.data) << "\n";
}
