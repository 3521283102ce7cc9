// The tensors that a call on a stream takes, and those that it refuses.
#include "tests/public/on_stream.h"

namespace on_stream {
namespace {

const Floats x = rows_from(1, 3);

TEST_F(OnStream, CopiesOnlyWhatIsNotAligned) {
  const Module module = compile(cubed);
  for (const auto& [offset, copies] : std::map<int, int>{{0, 0}, {4, 2}, {16, 0}, {264, 2}}) {
    const DLTensor y = matrix(Floats(12), offset);
    calls();
    executor->run_into_on_stream(module.function(), {matrix(x, offset), w}, {y}, a);
    auto counts = calls();
    EXPECT_EQ(counts["copies"], copies) << offset;
    EXPECT_EQ(counts["cuStreamSynchronize"], 0);
    executor->wait();
    EXPECT_EQ(peek(y), cubed_of(x)) << offset;
  }
}

TEST_F(OnStream, TakesEmptyTensorsAndGivesInputsBack) {
  const Module module = compile(R"(fn main(x: f32[n, 4], w: f32[4, 4]) {
    y = concat(x, w, axis=0)
    return (y, x, y, reshape(w + w, shape=[16]))
  })");
  const std::vector<int64_t> no_rows{0, 4};
  const DLTensor empty = on_cuda(view(static_cast<float*>(nullptr), no_rows), 0);
  const auto outputs = executor->run_on_stream(module.function(), {empty, w}, a);
  const auto others = executor->run_on_stream(module.function(), {matrix(x), w}, a);
  executor->wait();
  EXPECT_EQ(peek(outputs[0]), weights);
  EXPECT_EQ(peek(outputs[1]), Floats());
  EXPECT_EQ(peek(outputs[2]), weights);
  EXPECT_EQ(outputs[3]->dl_tensor.ndim, 1);
  EXPECT_EQ(peek(outputs[3])[1], 4);
  EXPECT_EQ(peek(others[1]), x);
}

TEST_F(OnStream, TensorsInHostMemoryAreDoneWithOnReturn) {
  const Module module = compile(cubed);
  Floats on_host = x;
  calls();
  const Tensor first = call(module, view(on_host.data(), {3, 4}), a);
  on_host = rows_from(20, 3);
  const Tensor second = call(module, view(on_host.data(), {3, 4}), a);
  EXPECT_EQ(calls()["waits"], 0);
  EXPECT_NE(peek(first), cubed_of(x));

  Floats y(12);
  executor->run_into_on_stream(module.function(), {matrix(x), w}, {view(y.data(), {3, 4})}, a);
  EXPECT_EQ(y, cubed_of(x));
  EXPECT_EQ(peek(first), cubed_of(x));
  EXPECT_EQ(peek(second), cubed_of(on_host));
}

TEST_F(OnStream, ALargeTensorInHostMemoryIsReadBeforeReturn) {
  const Module module = compile("fn main(x: f32[n, 4], w: f32[4, 4]) { return x }");
  const Floats large = rows_from(0, 70000);
  const Tensor y = call(module, view(Floats(large).data(), {70000, 4}), a);
  executor->wait();
  EXPECT_TRUE(peek(y) == large);
}

TEST_F(OnStream, AModuleRunsOnTheGpuThatItWasLoadedOn) {
  const Module module = compile(cubed, "cuda:4");
  EXPECT_EQ(module.device().device_type, kDLCUDA);
  EXPECT_EQ(module.device().device_id, 4);
  EXPECT_INVALID(call(module, matrix(x), nullptr), "on cuda:0, but the module is on cuda:4");
  const auto run = [&](Handle stream) {
    return executor->run_on_stream(module.function(),
                                   {view(x.data(), {3, 4}), view(weights.data(), {4, 4})}, stream);
  };
  EXPECT_INVALID(run(a), "the stream is not one of");
  const auto once = run(nullptr);
  const auto twice = executor->run_on_stream(
      module.function(), {once[0]->dl_tensor, view(weights.data(), {4, 4})}, nullptr);
  executor->wait();
  EXPECT_EQ(twice[0]->dl_tensor.device.device_id, 4);
  EXPECT_EQ(peek(twice[0]), cubed_of(cubed_of(x)));

  EXPECT_INVALID(compile(cubed, "cuda:9"), "there is no cuda:9");
  EXPECT_INVALID(compile(cubed, "cuda:x"), "unknown device cuda:x");
  EXPECT_INVALID(compile(cubed, "cpu"), "compiled for cuda, so it cannot go on cpu");
}

TEST_F(OnStream, MistakesAreRefusedAndLeaveTheExecutorUsable) {
  const Module module = compile(cubed);
  const hone_function& main = module.function();
  const DLTensor input = matrix(x);
  std::array<int64_t, 2> columns_first{1, 3};
  DLTensor odd = input;
  odd.strides = columns_first.data();
  EXPECT_INVALID(call(module, odd, a), "not dense and row-major");
  EXPECT_INVALID(call(module, matrix(x, 2), a), "not aligned to its elements");
  odd = input;
  odd.device.device_type = kDLROCM;
  EXPECT_INVALID(call(module, odd, a), "not in host or CUDA memory");
  EXPECT_INVALID(call(module, on_gpu(x, {4, 3}), a), "must be f32[n, 4]");
  EXPECT_INVALID(executor->run_into_on_stream(main, {input, w}, {input}, a), "overlaps");
  EXPECT_INVALID(executor->run_into_on_stream(main, {input, w}, {matrix(weights)}, a),
                 "the tensor given for it is f32[4, 4]");
  EXPECT_INVALID(executor->run(main, {input, w}), "only a call on a stream takes");

  const Module on_cpu = compile(cubed, "", "");
  const std::vector<int64_t> square{4, 4};
  const std::vector<DLTensor> on_host(2, view(weights.data(), square));
  EXPECT_INVALID(call(on_cpu, input, a), "not compiled for CUDA");
  EXPECT_INVALID(executor->run_on_stream(on_cpu.function(), on_host, a), "the module is for a CPU");
  EXPECT_INVALID(hone::runtime::use_on_stream(executor->run(main, on_host)[0], a),
                 "not an output of");

  odd.device.device_type = kDLCUDAManaged;
  const Tensor y = call(module, odd, a);
  executor->wait();
  EXPECT_EQ(peek(y), cubed_of(x));
}

}  // namespace
}  // namespace on_stream
