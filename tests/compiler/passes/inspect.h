#pragma once

#include <string>
#include <vector>

#include "compiler/emit/llvm/described_target.h"
#include "compiler/frontend/parse_program.h"
#include "compiler/kernel/text.h"
#include "tests/compiler/programs.h"

/// What the tests of passes share.
namespace hone {

inline Target gpu_target() { return described_target("x86_64-linux-gnu", "sm_90a"); }

/// Parses `fn main`, and turns the parameters whose names start with w into random constants.
inline Program with_weights(const std::string& text) {
  Program program = parse_program(text);
  Function& main = program.functions.back();
  std::mt19937 random(2);
  std::erase_if(main.parameters, [&](const Value& parameter) {
    if (!parameter.name.starts_with('w')) return false;
    main.body.nodes.insert(main.body.nodes.begin(),
                           {Constant{random_tensor(parameter.type, random)}, {}, {parameter}});
    return true;
  });
  return program;
}

inline std::vector<Kernel> kernels_of(const Program& program) {
  std::vector<Kernel> kernels;
  for_each_node(program.functions.back().body, [&](const Node& node) {
    if (const auto* call = std::get_if<KernelCall>(&node.operation))
      kernels.push_back(call->kernel);
  });
  return kernels;
}

/// A letter for each stage of each kernel: m for a map, and r for any other.
inline std::vector<std::string> stage_kinds(const Program& program) {
  std::vector<std::string> all;
  for (const Kernel& kernel : kernels_of(program)) {
    std::string& letters = all.emplace_back();
    for (const Stage& stage : kernel.stages) letters += stage.kind == Stage::Kind::map ? 'm' : 'r';
  }
  return all;
}

inline std::vector<std::string> result_types(const Program& program) {
  std::vector<std::string> types;
  for (const Kernel& kernel : kernels_of(program))
    types.push_back(to_text(kernel.type_of(kernel.outputs[0])));
  return types;
}

}  // namespace hone
