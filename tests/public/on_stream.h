// A user's side of calls on a stream, against the fake driver. That does work only when the host
// waits for it, and its memory is the host's, so a test can look at a tensor without waiting.
#pragma once

#include <gmock/gmock.h>

#include <fstream>
#include <hone/runtime.hpp>
#include <hone/tuning.hpp>
#include <list>
#include <map>
#include <numeric>
#include <optional>

#include "tests/fixtures/fake_cuda/driver.h"

namespace on_stream {

using namespace fake_cuda;
using hone::runtime::Executor;
using hone::runtime::Module;
using hone::runtime::on_cuda;
using hone::runtime::Tensor;
using hone::runtime::view;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Floats = std::vector<float>;

#define EXPECT_INVALID(statement, text) \
  EXPECT_THAT([&] { statement; }, ThrowsMessage<std::invalid_argument>(HasSubstr(text)))

inline void succeed(int status) {
  const char* reason = nullptr;
  cuGetErrorString(status, &reason);
  if (status != 0) throw std::logic_error(reason);
}

/// Three kernels in a row, with two tensors in the arena.
inline constexpr const char* cubed = R"(
fn main(x: f32[n, 4], w: f32[4, 4]) -> f32[n, 4] { return matmul(matmul(matmul(x, w), w), w) })";

/// It doubles each row and rotates it by one.
inline const Floats weights{0, 2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2, 2, 0, 0, 0};

inline Floats rows_from(float first, int64_t rows) {
  Floats x(4 * rows);
  std::iota(x.begin(), x.end(), first);
  return x;
}

inline Floats cubed_of(const Floats& x) {
  Floats y(x.size());
  for (size_t i = 0; i < x.size(); ++i) y[i] = 8 * x[i / 4 * 4 + (i + 1) % 4];
  return y;
}

/// The elements as they are now.
inline Floats peek(const DLTensor& tensor) {
  const auto* start =
      reinterpret_cast<const float*>(static_cast<const char*>(tensor.data) + tensor.byte_offset);
  return {start, start + std::accumulate(tensor.shape, tensor.shape + tensor.ndim, int64_t{1},
                                         std::multiplies())};
}
inline Floats peek(const Tensor& tensor) { return peek(tensor->dl_tensor); }

class OnStream : public testing::Test {
 protected:
  OnStream() {
    setenv("FAKE_CUDA_LOG", log_.c_str(), 1);
    enter(0);
    a = new_stream();
    b = new_stream();
    w = on_gpu(weights, {4, 4});
  }

  ~OnStream() override {
    EXPECT_EQ(cuCtxSynchronize(), 0);
    for (const Pointer pointer : allocations_) cuMemFree_v2(pointer);
    leave();
    unsetenv("FAKE_CUDA_LOG");
    std::filesystem::remove_all(folder_);
  }

  static void enter(int gpu) {
    Handle context = nullptr;
    succeed(cuDevicePrimaryCtxRetain(&context, gpu));
    succeed(cuCtxPushCurrent_v2(context));
  }
  static void leave() {
    Handle context = nullptr;
    cuCtxPopCurrent_v2(&context);
  }

  static Handle new_stream() {
    Handle stream = nullptr;
    succeed(cuStreamCreate(&stream, stream_non_blocking));
    return stream;
  }

  Module compile(const char* program, const std::string& device = "",
                 const std::string& target = "x86_64-linux-gnu:sm_80") const {
    std::ofstream(folder_ / "m.hone") << program;
    hone::tuning::compile(folder_ / "m.hone", {folder_ / "m.hmod"},
                          {.db = folder_ / "tuning.db", .target = target});
    return Module::load_on(folder_ / "m.hmod", device);
  }

  /// It ends where its allocation does, and starts `offset` bytes into it.
  template <typename T>
  DLTensor on_gpu(const std::vector<T>& elements, std::vector<int64_t> shape, uint64_t offset = 0) {
    Pointer& pointer = allocations_.emplace_back();
    succeed(cuMemAlloc_v2(&pointer, offset + elements.size() * sizeof(T)));
    std::ranges::copy(std::as_bytes(std::span(elements)),
                      reinterpret_cast<std::byte*>(pointer + offset));
    const std::vector<int64_t>& kept = shapes_.emplace_back(std::move(shape));
    DLTensor tensor = on_cuda(view(reinterpret_cast<T*>(pointer), kept), 0);
    tensor.byte_offset = offset;
    return tensor;
  }
  DLTensor matrix(const Floats& rows, uint64_t offset = 0) {
    return on_gpu(rows, {std::ssize(rows) / 4, 4}, offset);
  }

  /// A new matrix, which work on `stream` fills from `from`.
  DLTensor copy_on(Handle stream, const DLTensor& from) {
    const DLTensor to = matrix(Floats(4 * from.shape[0]));
    succeed(cuMemcpyDtoDAsync_v2(reinterpret_cast<Pointer>(to.data),
                                 reinterpret_cast<Pointer>(from.data), 16 * from.shape[0], stream));
    return to;
  }

  Tensor call(const Module& module, const DLTensor& x, Handle stream) {
    return std::move(executor->run_on_stream(module.function(), {x, w}, stream).at(0));
  }

  /// Counts the driver's calls since it was last asked. Copies and waits are also summed.
  std::map<std::string, int> calls() const {
    std::map<std::string, int> counts;
    std::ifstream file(log_);
    for (std::string name; file >> name;) {
      ++counts[name];
      if (name.starts_with("cuMemcpy")) ++counts["copies"];
      if (name.ends_with("Synchronize") || name.starts_with("cuMemFree")) ++counts["waits"];
    }
    std::filesystem::remove(log_);
    return counts;
  }

  Handle a = nullptr;
  Handle b = nullptr;
  DLTensor w{};
  std::optional<Executor> executor{std::in_place, 1};

 private:
  static std::filesystem::path new_folder() {
    std::string pattern = std::filesystem::temp_directory_path() / "hone-XXXXXX";
    return mkdtemp(pattern.data());
  }

  std::filesystem::path folder_ = new_folder();
  std::filesystem::path log_ = folder_ / "cuda.log";
  std::vector<Pointer> allocations_;
  std::list<std::vector<int64_t>> shapes_;
};

}  // namespace on_stream
