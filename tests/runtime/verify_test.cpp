#include "runtime/vm/verify.h"

#include <gtest/gtest.h>

#include <functional>

namespace hone::vm {
namespace {

/// fn main(x: f32[n]) -> f32[n] { return kernel(x) }
Executable small_executable() {
  const Type vector{DType::f32, {0}};
  Function main{.name = "main", .register_count = 2};
  main.sizes.variables = {"n"};
  main.sizes.nodes = {{SizeOp::variable, 0}};
  main.parameters = {{0, "x", vector}};
  main.results = {{0, "y", vector}};
  main.code = {{.opcode = Opcode::kernel, .results = {{1, "y", vector}}, .variants = {{0, {0}}}},
               {.opcode = Opcode::finish, .args = {1}}};
  return {.functions = {main}, .kernels = {{"kernel"}}};
}

TEST(WellFormed, IsFalseForAnyNumberThatNamesNothing) {
  ASSERT_TRUE(is_well_formed(small_executable()));
  const std::vector<std::function<void(Function&)>> damages{
      [](Function& f) { f.register_count = 1; },
      [](Function& f) { f.code.pop_back(); },
      [](Function& f) { f.code[1].args = {}; },
      [](Function& f) { f.code[1].args = {weight_operand(0)}; },
      [](Function& f) { f.code[0].variants[0].kernel = 1; },
      [](Function& f) { f.code[0].results[0].output = 1; },
      [](Function& f) { f.code[0] = {.opcode = Opcode::jump, .index = 2}; },
      [](Function& f) { f.code[0] = {.opcode = Opcode::call, .index = 1}; },
      [](Function& f) { f.parameters[0].type.shape = {1}; },
      [](Function& f) { f.sizes.variables.clear(); },
      [](Function& f) { f.sizes.nodes = {{SizeOp::add, 0, 0}}; }};
  for (size_t i = 0; i < damages.size(); ++i) {
    Executable executable = small_executable();
    damages[i](executable.functions[0]);
    EXPECT_FALSE(is_well_formed(executable)) << "damage " << i;
  }
}

}  // namespace
}  // namespace hone::vm
