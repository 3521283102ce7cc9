// The order of work on the caller's streams, and how long its memory lasts.
#include <set>
#include <thread>

#include "tests/public/on_stream.h"

namespace on_stream {
namespace {

const Floats x = rows_from(1, 3);
const Floats other_x = rows_from(50, 3);

TEST_F(OnStream, ACallFollowsItsStreamAndNeitherCopiesNorWaits) {
  const Module module = compile(cubed);
  for (Handle stream : {a, Handle(), reinterpret_cast<Handle>(per_thread_stream)}) {
    const DLTensor late = copy_on(stream, matrix(x));
    calls();
    const Tensor y = call(module, late, stream);
    auto counts = calls();
    EXPECT_EQ(counts["copies"], 0);
    EXPECT_EQ(counts["waits"], 0);
    EXPECT_EQ(y->dl_tensor.device.device_type, kDLCUDA);
    EXPECT_NE(peek(y), cubed_of(x));
    succeed(cuStreamSynchronize(stream));
    EXPECT_EQ(peek(y), cubed_of(x));
  }
}

TEST_F(OnStream, CallsShareTheArenaInOrderWhateverTheirStreams) {
  const Module module = compile(cubed);
  const Tensor first = call(module, matrix(x), a);
  const Tensor second = call(module, matrix(other_x), b);
  succeed(cuStreamSynchronize(b));
  EXPECT_EQ(peek(first), cubed_of(x));
  EXPECT_EQ(peek(second), cubed_of(other_x));

  auto* const per_thread = reinterpret_cast<Handle>(per_thread_stream);
  const DLTensor input = matrix(x);
  Tensor third;
  std::thread([&] { third = call(module, input, per_thread); }).join();
  call(module, input, per_thread);
  succeed(cuStreamSynchronize(per_thread));
  EXPECT_EQ(peek(third), cubed_of(x));

  const Tensor fourth = call(module, matrix(other_x), a);
  const auto on_host =
      executor->run(module.function(), {view(x.data(), {3, 4}), view(weights.data(), {4, 4})});
  EXPECT_EQ(peek(fourth), cubed_of(other_x));
  EXPECT_EQ(peek(on_host[0]), cubed_of(x));
}

TEST_F(OnStream, TheArenaGrowsUnderWorkInFlight) {
  const Module module = compile(cubed);
  std::vector<Tensor> outputs;
  calls();
  for (int rows = 1; rows < 300; rows *= 4)
    outputs.push_back(call(module, matrix(rows_from(1, rows)), a));
  EXPECT_EQ(calls()["waits"], 0);
  succeed(cuStreamSynchronize(a));
  for (const Tensor& y : outputs) EXPECT_EQ(peek(y), cubed_of(rows_from(1, y->dl_tensor.shape[0])));
  call(module, matrix(x), a);
  EXPECT_EQ(calls()["cuMemFree_v2"], 2);  // The first three sizes pad to one arena.
}

TEST_F(OnStream, AFreedOutputIsReusedOnlyInItsStreamsOrder) {
  const Module module = compile(cubed);
  Tensor y = call(module, matrix(x), a);
  const void* const address = y->dl_tensor.data;
  const DLTensor seen = copy_on(a, y->dl_tensor);
  y.reset();
  EXPECT_NE(call(module, matrix(other_x), b)->dl_tensor.data, address);
  EXPECT_EQ(call(module, matrix(other_x), a)->dl_tensor.data, address);
  executor->wait();
  EXPECT_EQ(peek(seen), cubed_of(x));
}

TEST_F(OnStream, AnotherStreamCanUseAnOutputAndBeDestroyedFirst) {
  const Module module = compile(cubed);
  Tensor y = call(module, matrix(x), a);
  hone::runtime::use_on_stream(y, b);
  const DLTensor at_once = copy_on(b, y->dl_tensor);
  succeed(cuStreamSynchronize(b));
  EXPECT_EQ(peek(at_once), cubed_of(x));

  const DLTensor later = copy_on(b, y->dl_tensor);
  succeed(cuStreamDestroy_v2(b));
  y.reset();
  call(module, matrix(other_x), a);
  executor->wait();
  succeed(cuCtxSynchronize());
  EXPECT_EQ(peek(later), cubed_of(x));
}

TEST_F(OnStream, OutputsThatOtherStreamsUsedAreReclaimed) {
  const Module module = compile("fn main(x: f32[n, 4], w: f32[4, 4]) { return x + x }");
  const DLTensor input = matrix(x);
  std::set<void*> addresses;
  for (int i = 0; i < 600; ++i) {
    const Tensor y = call(module, input, a);
    hone::runtime::use_on_stream(y, b);
    addresses.insert(y->dl_tensor.data);
  }
  EXPECT_EQ(addresses.size(), 257);  // 64 MiB at 256 KiB each, and one more.
  EXPECT_EQ(calls()["cuCtxSynchronize"], 2);
}

TEST_F(OnStream, EverythingMayBeFreedWhileWorkIsInFlight) {
  const DLTensor input = matrix(x);
  const DLTensor seen = matrix(other_x);
  calls();
  Tensor y = call(compile(cubed), input, a);
  executor.reset();
  EXPECT_EQ(peek(y), cubed_of(x));
  succeed(cuMemcpyDtoDAsync_v2(reinterpret_cast<Pointer>(seen.data),
                               reinterpret_cast<Pointer>(y->dl_tensor.data), 48, a));
  y.reset();
  succeed(cuStreamSynchronize(a));
  EXPECT_EQ(peek(seen), cubed_of(x));
  auto counts = calls();
  EXPECT_EQ(counts["cuMemAlloc_v2"], counts["cuMemFree_v2"]);
  EXPECT_EQ(counts["cuEventCreate"], counts["cuEventDestroy_v2"]);
  EXPECT_EQ(counts["cuModuleLoadDataEx"], counts["cuModuleUnload"]);
}

TEST_F(OnStream, KeepsAnObjectUntilTheWorkHasFinished) {
  const Module module = compile(cubed);
  const auto object = std::make_shared<int>();
  executor->keep(object);
  EXPECT_EQ(object.use_count(), 1);
  call(module, matrix(x), a);
  executor->keep(object);
  call(module, matrix(x), a);
  EXPECT_EQ(object.use_count(), 2);
  succeed(cuStreamSynchronize(a));
  call(module, matrix(x), a);
  EXPECT_EQ(object.use_count(), 1);
}

TEST_F(OnStream, AnIndexOutOfRangeFailsTheWaitOrALaterCall) {
  const Module module = compile(R"(
    kernel pick(x: f32[m, 4], rows: i64[n]) -> (y: f32[n, 4]) { y[i < n, j < 4] = x[rows[i], j] }
    fn main(x: f32[m, 4], rows: i64[1]) { return pick(x, rows) })");
  const DLTensor input = matrix(x);
  const auto pick = [&](int64_t row) {
    return executor->run_on_stream(module.function(), {input, on_gpu(std::vector{row}, {1})}, a);
  };
  calls();
  pick(3);
  auto counts = calls();
  EXPECT_EQ(counts["copies"] + counts["waits"], 0);
  EXPECT_INVALID(executor->wait(), "out of range in the kernel pick");
  pick(-9);
  succeed(cuStreamSynchronize(a));
  EXPECT_INVALID(pick(0), "in an earlier call");
  const auto last = pick(2);
  executor->wait();
  EXPECT_EQ(peek(last[0]), rows_from(9, 1));
}

TEST_F(OnStream, NewSizesAndAddressesUpdateOneGraph) {
  const Module module = compile(cubed);
  std::vector<Tensor> outputs;
  calls();
  for (int rows = 60; rows > 50; --rows)
    outputs.push_back(call(module, matrix(rows_from(1, rows)), a));
  auto counts = calls();
  EXPECT_EQ(counts["cuLaunchKernel"], 2 * 3);
  EXPECT_EQ(counts["cuGraphInstantiateWithFlags"], 1);
  EXPECT_EQ(counts["cuGraphLaunch"], 8);
  EXPECT_EQ(counts["cuGraphExecKernelNodeSetParams"], 7 * 3);
  executor->wait();
  for (const Tensor& y : outputs) EXPECT_EQ(peek(y), cubed_of(rows_from(1, y->dl_tensor.shape[0])));

  const DLTensor y = matrix(rows_from(0, 55));
  const auto updates_for = [&](const DLTensor& input) {
    calls();
    executor->run_into_on_stream(module.function(), {input, w}, {y}, a);
    return calls()["cuGraphExecKernelNodeSetParams"];
  };
  const DLTensor input = matrix(rows_from(1, 55));
  EXPECT_EQ(updates_for(input), 3);
  EXPECT_EQ(updates_for(input), 0);
  EXPECT_EQ(updates_for(matrix(rows_from(7, 55))), 1);
  executor->wait();
  EXPECT_EQ(peek(y), cubed_of(rows_from(7, 55)));
}

TEST_F(OnStream, AnUpdateReachesTensorMaps) {
  const Module module = compile(R"(fn main(x: f16[n, 128], w: f16[128, 128]) {
    return matmul(matmul(matmul(x, w), w), w)
  })",
                                "cuda:4", "x86_64-linux-gnu:sm_90a");
  constexpr int64_t width = 128;
  constexpr uint16_t one = 0x3c00;
  std::vector<uint16_t> rotation(width * width);
  for (int64_t i = 0; i < width; ++i) rotation[(i + 1) % width * width + i] = one;
  std::vector<uint16_t> bits(230 * width);
  std::iota(bits.begin(), bits.end(), 0);

  std::vector<Tensor> outputs;
  for (const int64_t rows : {190, 191, 192, 230}) {
    const std::vector<int64_t> shape{rows, width};
    const std::vector<int64_t> square{width, width};
    std::vector inputs{view(bits.data(), shape), view(rotation.data(), square)};
    for (DLTensor& input : inputs) input.dtype.code = kDLFloat;
    calls();
    outputs.push_back(std::move(executor->run_on_stream(module.function(), inputs, nullptr)[0]));
  }
  auto counts = calls();
  EXPECT_EQ(counts["cuGraphInstantiateWithFlags"], 0);
  EXPECT_EQ(counts["cuGraphExecKernelNodeSetParams"], 3);
  EXPECT_GE(counts["cuTensorMapEncodeTiled"], 3);
  executor->wait();
  for (const Tensor& y : outputs) {
    const auto* found = static_cast<const uint16_t*>(y->dl_tensor.data);
    for (int64_t i = 0; i < y->dl_tensor.shape[0] * width; ++i)
      ASSERT_EQ(found[i], bits[i / width * width + (i + 3) % width]) << i;
  }
}

TEST_F(OnStream, ACapturedCallCanBeReplayedAfterOthers) {
  std::optional module = compile(cubed);
  const DLTensor input = matrix(x, 4);
  const auto capture = [&](Tensor& y) {
    Handle graph = nullptr;
    Handle executable = nullptr;
    succeed(cuStreamBeginCapture_v2(a, /*global*/ 0));
    y = call(*module, input, a);
    succeed(cuStreamEndCapture(a, &graph));
    succeed(cuGraphInstantiateWithFlags(&executable, graph, 0));
    cuGraphDestroy(graph);
    return std::unique_ptr<void, int (*)(Handle)>(executable, cuGraphExecDestroy);
  };
  Tensor cold;
  Tensor warm;
  const auto first = capture(cold);
  for (int i = 0; i < 3; ++i) call(*module, input, b);
  const auto second = capture(warm);
  call(*module, matrix(rows_from(1, 100)), b);
  module.reset();
  executor->wait();

  std::ranges::copy(other_x, static_cast<float*>(input.data) + 1);
  succeed(cuGraphLaunch(first.get(), a));
  succeed(cuGraphLaunch(second.get(), a));
  succeed(cuStreamSynchronize(a));
  EXPECT_EQ(peek(cold), cubed_of(other_x));
  EXPECT_EQ(peek(warm), cubed_of(other_x));
}

TEST_F(OnStream, AValueThatTheHostNeedsIsAwaitedButCannotBeCaptured) {
  const Module module = compile(R"(
    fn main(x: f32[n, 4], w: f32[4, 4]) { return if sum(x) > 100 { x + x } else { x - x } })");
  const Tensor y = call(module, copy_on(a, matrix(rows_from(30, 1))), a);
  executor->wait();
  EXPECT_EQ(peek(y), (Floats{60, 62, 64, 66}));

  const DLTensor input = matrix(x);
  succeed(cuStreamBeginCapture_v2(a, 0));
  EXPECT_INVALID(call(module, input, a), "capturing stream: the host needs a value");
  EXPECT_INVALID(call(module, view(x.data(), {3, 4}), a),
                 "capturing stream: it takes a tensor from host");
  Handle graph = nullptr;
  succeed(cuStreamEndCapture(a, &graph));
  cuGraphDestroy(graph);
  const Tensor zeros = call(module, input, a);
  executor->wait();
  EXPECT_EQ(peek(zeros), Floats(12));
}

}  // namespace
}  // namespace on_stream
