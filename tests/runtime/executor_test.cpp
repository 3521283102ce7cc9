#include "runtime/vm/executor.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <thread>

#include "runtime/base/file.h"
#include "runtime/vm/module_file.h"
#include "tests/fixtures/allocations.h"
#include "tests/fixtures/refusal.h"

namespace hone {
namespace {

using vm::Opcode;

Tensor count_up(int64_t size) {
  Tensor tensor(DType::f32, {size});
  std::iota(tensor.elements<float>().begin(), tensor.elements<float>().end(), 0.0F);
  return tensor;
}

void expect_counts_from(const Tensor& tensor, int64_t first, int64_t size) {
  ASSERT_EQ(tensor.shape(), std::vector{size});
  for (int64_t i = 0; i < size; ++i) ASSERT_EQ(tensor.get_float(i), first + i) << "at " << i;
}

/// main(x: f32[n]) -> (x + steps, [0, 1, 2]), one kernel call for each step.
vm::Executable chain(int32_t steps) {
  const vm::Type vector{DType::f32, {0}};
  vm::Function main{.name = "main",
                    .parameters = {{0, "x", vector}},
                    .results = {{0, "y", vector}, {0, "weight", {DType::f32, {1}}}},
                    .sizes = {{"n"}, {{vm::SizeOp::variable, 0}, {vm::SizeOp::constant, 3}}},
                    .register_count = steps + 1};
  for (int32_t step = 1; step <= steps; ++step) {
    main.code.push_back(
        {.opcode = Opcode::kernel,
         .results = {{.operand = step, .type = vector, .output = step == steps ? 0 : -1}},
         .sizes = {0},
         .variants = {{0, {step - 1}}}});
    main.code.push_back({.opcode = Opcode::release, .args = {step - 1}});
  }
  main.code.push_back({.opcode = Opcode::finish, .args = {steps, vm::weight_operand(0)}});
  return {host_target(),
          {main},
          {{"plus_one", "increment"}},
          read_file(FIXTURE_KERNELS),
          {count_up(3)}};
}

Module load(const vm::Executable& executable) {
  return Module::from_bytes(vm::write_module(executable));
}

TEST(Executor, RunsAtEverySizeOnAnyThreads) {
  const Module module = load(chain(5));
  for (const int threads : {1, 2, 5}) {
    Executor executor(threads);
    for (const int64_t size : {1, 0, 1009, 200'003, 7}) {
      const std::vector<Tensor> outputs = executor.run(module, "main", {{count_up(size)}});
      expect_counts_from(outputs[0], 5, size);
      expect_counts_from(outputs[1], 0, 3);
    }
  }
}

TEST(Executor, SteadyStateAllocatesNothing) {
  const Module module = load(chain(20));
  Executor executor(2);
  SavedCall call(executor, module, "main", {count_up(1024)});
  call();
  const int64_t before = allocations;
  for (int i = 0; i < 10; ++i) call();
  EXPECT_EQ(allocations - before, 0);
  expect_counts_from(call.outputs()[0], 20, 1024);
  // A kernel's input, output and common scratch, and a page for each thread.
  EXPECT_EQ(executor.peak_bytes(), 3 * 4096 + 2 * 4096);
  executor.run(module, "main", {{count_up(1024)}});
  EXPECT_GT(allocations, before);
}

int64_t resident_bytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

TEST(Executor, SmallCallsFreeTheArenaOfALargeOne) {
  constexpr int64_t large = 1 << 21;
  const Module module = load(chain(3));
  Executor executor;
  executor.run(module, "main", {{count_up(large)}});
  const int64_t peak = executor.peak_bytes();
  const int64_t before = resident_bytes();
  for (int i = 0; i < 3; ++i)
    expect_counts_from(executor.run(module, "main", {{count_up(9)}})[0], 3, 9);
  EXPECT_LT(resident_bytes(), before - peak / 2);
  EXPECT_EQ(executor.peak_bytes(), peak);
  EXPECT_EQ(executor.run(module, "main", {{count_up(large)}})[0].get_float(large - 1), large + 2);
}

TEST(Executor, SavedCallsShareOutputsAndKeepInputsThatDiffer) {
  Executor executor;
  const Tensor zeros(DType::f32, {1024});
  const SavedCall first(executor, load(chain(1)), "main", {zeros});
  SavedCall second(executor, load(chain(2)), "main", {count_up(1024)});
  second.share_tensors_with(first);
  second();
  expect_counts_from(first.outputs()[0], 2, 1024);
}

TEST(Executor, UsesInputsAndOutputsInPlace) {
  Executor executor;
  const std::vector outputs{Tensor(DType::f32, {1024}), Tensor(DType::f32, {3})};
  executor.run_into(load(chain(1)), "main", {{count_up(1024)}}, outputs);
  expect_counts_from(outputs[0], 1, 1024);
  EXPECT_EQ(executor.peak_bytes(), 4096 + 4096);  // Only the two kinds of scratch.
}

TEST(Executor, RefusesWhatDoesNotFitAndGoesOn) {
  const Module module = load(chain(2));
  Executor executor(2);
  EXPECT_REFUSED(executor.run(module, "other", {}), "no function \"other\"");
  EXPECT_REFUSED(executor.run(module, "main", {}), "takes 1 inputs, not 0");
  EXPECT_REFUSED(executor.run(module, "main", {{Tensor(DType::f64, {4})}}),
                 "the input \"x\" of main must be f32[n], but it is f64[4]");
  EXPECT_REFUSED(executor.run(module, "main", {{Tensor(DType::f32, {4, 1})}}), "it is f32[4, 1]");
  EXPECT_REFUSED(executor.run_into(module, "main", {{count_up(4)}}, {{count_up(2), count_up(3)}}),
                 "the output \"y\" is f32[4], but the tensor given for it is f32[2]");
  const Tensor failing = count_up(100);
  failing.set_float(99, -5);
  EXPECT_REFUSED(executor.run(module, "main", {{failing}}), "out of range in the kernel plus_one");
  expect_counts_from(executor.run(module, "main", {{count_up(4)}})[0], 2, 4);
}

TEST(Executor, ProfilesEachKernel) {
  Executor executor;
  std::vector<std::pair<std::string, int64_t>> seen;
  executor.set_profiler(
      [&](const KernelEvent& event) { seen.emplace_back(event.name, event.bytes); });
  executor.run(load(chain(2)), "main", {{count_up(10)}});
  EXPECT_THAT(seen, testing::ElementsAre(std::pair("plus_one", 80), std::pair("plus_one", 80)));
}

TEST(Module, IsSharedByThreads) {
  const Module module = load(chain(9));
  std::vector<std::jthread> callers;
  for (const int64_t size : {100, 2000, 30'000}) {
    callers.emplace_back([&module, size] {
      Executor executor(2);
      for (int i = 0; i < 5; ++i) {
        expect_counts_from(executor.run(module, "main", {{count_up(size)}})[0], 9, size);
      }
    });
  }
}

TEST(Module, TwoImagesStayApart) {
  vm::Executable patched = chain(1);
  patched.image.replace(patched.image.find("marker=1"), 8, "marker=7");
  const Module first = load(chain(1));
  const Module second = load(patched);
  Executor executor;
  expect_counts_from(executor.run(first, "main", {{count_up(2)}})[0], 1, 2);
  expect_counts_from(executor.run(second, "main", {{count_up(2)}})[0], 7, 2);
}

TEST(Module, DescribesItsFunctions) {
  const Module module = load(chain(1));
  const FunctionSignature& main = module.function("main");
  EXPECT_THAT(main.dimensions, testing::ElementsAre("n"));
  EXPECT_EQ(main.inputs[0].type_text, "f32[n]");
  EXPECT_EQ(main.inputs[0].shape[0], TensorSignature::symbolic);
  EXPECT_EQ(main.outputs[1].shape[0], 3);
  EXPECT_EQ(module.input_shapes("main", {{"n", 6}})[0], std::vector<int64_t>{6});
  EXPECT_REFUSED(module.input_shapes("main"), "--dim n=");
}

TEST(ModuleFile, RoundTripsWithAlignedWeightsInPlace) {
  const Bytes bytes = vm::write_module(chain(3));
  const vm::Executable read = vm::read_module(bytes);
  EXPECT_EQ(vm::write_module(read).view(), bytes.view());
  EXPECT_EQ(vm::disassemble(read), vm::disassemble(chain(3)));
  const ptrdiff_t offset = read.weights[0].bytes().data() - bytes.data.get();
  EXPECT_EQ(offset, bytes.size - buffer_alignment);
  EXPECT_EQ(offset % buffer_alignment, 0);
}

TEST(ModuleFile, RefusesDamage) {
  const std::string whole(vm::write_module(chain(1)).view());
  EXPECT_REFUSED(Module::from_bytes(""), "empty");
  EXPECT_REFUSED(Module::from_bytes("hello, world"), "not a Hone module");
  EXPECT_REFUSED(Module::from_bytes(whole + "x"), "damaged");
  for (size_t at = 1; at < whole.size(); at += at < 64 ? 1 : 101) {
    EXPECT_REFUSED(Module::from_bytes(whole.substr(0, at)), "truncated");
    std::string flipped = whole;
    flipped[at] ^= 0x10;
    EXPECT_THROW(Module::from_bytes(flipped), InputError) << "at " << at;
  }
  std::string newer = whole;
  ++newer[8];
  EXPECT_REFUSED(Module::from_bytes(newer), "newer Hone");
}

TEST(ModuleFile, NamesWhatThisMachineLacks) {
  vm::Executable executable = chain(1);
  executable.target.features.emplace_back("zvector9");
  EXPECT_REFUSED(load(executable), "needs zvector9, which this CPU lacks");
  executable.target.triple = "riscv64-linux-gnu";
  EXPECT_REFUSED(load(executable), "compiled for riscv64-linux-gnu");
}

}  // namespace
}  // namespace hone
