#include "runtime/devices/cuda/cuda.h"

#include <algorithm>
#include <array>
#include <list>
#include <mutex>

#include "runtime/base/out_of_memory.h"
#include "runtime/devices/cuda/cuda_calls.h"
#include "runtime/devices/gpu/driver.h"
#include "runtime/target/cpu.h"

namespace hone::gpu {
namespace cuda {
namespace {

[[noreturn]] void fail(const char* function, int status);

#define HONE_DECLARE(name, ...) DriverCall<fail, int(__VA_ARGS__)> name{#name};
struct Calls {
  HONE_CUDA_CALLS(HONE_DECLARE)
};
struct Cuda12Calls {
  HONE_CUDA_12_CALLS(HONE_DECLARE)
};
#undef HONE_DECLARE

const Calls& driver() {
  static const Calls calls = [] {
    load_driver("libcuda.so.1", "install NVIDIA's driver");
    return Calls();
  }();
  return calls;
}

std::string explain(int status) {
  const char* text = nullptr;
  const bool is_known = driver().cuGetErrorString.unchecked(status, &text) == 0;
  return fmt::format("{} (CUDA error {})", is_known ? text : "unknown error", status);
}

void fail(const char* function, int status) {
  throw Error("{} failed: {}", function, explain(status));
}

/// CUDA 11.n takes PTX 7.n, and so on, except that 12.6 brought no new version and the rest of 12
/// is one behind.
int newest_ptx(int driver_version) {
  const int major = driver_version / 1000;
  const int minor = std::min(driver_version % 1000 / 10, 9);
  return 10 * (major - 4) + minor - (major == 12 && minor >= 6 ? 1 : 0);
}

/// Makes a context the thread's current one, then gives the embedding program its own back.
class Current {
 public:
  explicit Current(Handle context) { driver().cuCtxPushCurrent_v2(context); }
  ~Current() {
    Handle popped = nullptr;
    driver().cuCtxPopCurrent_v2.unchecked(&popped);
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
};

/// Owns something of the context's, which `destroy` lets go of.
template <typename Resource>
std::shared_ptr<void> own(Handle context, Resource resource, int (*destroy)(Resource)) {
  return {reinterpret_cast<void*>(resource), [=](void*) {
            if (driver().cuCtxPushCurrent_v2.unchecked(context) != 0) return;
            destroy(resource);
            Handle popped = nullptr;
            driver().cuCtxPopCurrent_v2.unchecked(&popped);
          }};
}

Pointer pointer_to(Address address) { return address.allocation + address.offset; }

EncodedTensorMap encode(const TensorMap& map) {
  static const Cuda12Calls calls;
  const TensorMapType type = map.element_bytes == 1   ? map_of_u8
                             : map.element_bytes == 2 ? map_of_u16
                                                      : map_of_u32;
  const uint32_t row_bytes = map.box[0] * map.element_bytes;
  const TensorMapSwizzle swizzle = row_bytes == 32   ? swizzle_32
                                   : row_bytes == 64 ? swizzle_64
                                                     : swizzle_128;
  const std::vector<uint32_t> steps(map.box.size(), 1);
  EncodedTensorMap encoded{};
  calls.cuTensorMapEncodeTiled(
      &encoded, type, map.box.size(), reinterpret_cast<void*>(pointer_to(map.start)),
      map.extents.data(), map.strides.data(), map.box.data(), steps.data(),
      /*interleave*/ 0, swizzle, promote_128_bytes_to_l2, /*fill with zeros*/ 0);
  return encoded;
}

std::shared_ptr<void> new_stream(Handle context) {
  Handle stream = nullptr;
  driver().cuStreamCreate(&stream, stream_non_blocking);
  return own(context, stream, driver().cuStreamDestroy_v2.unchecked);
}

std::shared_ptr<void> new_event(Handle context) {
  Handle event = nullptr;
  driver().cuEventCreate(&event, 0);
  return own(context, event, driver().cuEventDestroy_v2.unchecked);
}

/// Runs each list of launches as one graph, and keeps the graphs of the most recent lists.
class GraphStream : public Stream {
 public:
  /// The context must be current.
  explicit GraphStream(Handle context)
      : context_(context),
        stream_(new_stream(context)),
        start_(new_event(context)),
        end_(new_event(context)) {}

  std::chrono::nanoseconds run(const std::vector<Launch>& launches) override {
    const Current current(context_);
    Handle graph = graph_of(launches);
    driver().cuEventRecord(start_.get(), stream_.get());
    driver().cuGraphLaunch(graph, stream_.get());
    driver().cuEventRecord(end_.get(), stream_.get());
    driver().cuStreamSynchronize(stream_.get());
    float milliseconds = 0;
    driver().cuEventElapsedTime(&milliseconds, start_.get(), end_.get());
    return std::chrono::nanoseconds(static_cast<int64_t>(1e6 * milliseconds));
  }

 private:
  struct Recording {
    std::vector<Launch> launches;  ///< They keep the code loaded while the graph exists.
    std::shared_ptr<void> graph;
  };

  Handle graph_of(const std::vector<Launch>& launches) {
    constexpr size_t most_recordings = 32;
    const auto known = std::ranges::find(recordings_, launches, &Recording::launches);
    if (known != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, known);
    } else {
      recordings_.push_front({launches, instantiate(capture(launches).get())});
      if (recordings_.size() > most_recordings) recordings_.pop_back();
    }
    return recordings_.front().graph.get();
  }

  std::shared_ptr<void> capture(const std::vector<Launch>& launches) const {
    Handle graph = nullptr;
    driver().cuStreamBeginCapture_v2(stream_.get(), capture_relaxed);
    try {
      for (const Launch& launch : launches) enqueue(launch);
    } catch (...) {  // The stream stays in capture mode until it is told otherwise.
      driver().cuStreamEndCapture.unchecked(stream_.get(), &graph);
      if (graph != nullptr) driver().cuGraphDestroy.unchecked(graph);
      throw;
    }
    driver().cuStreamEndCapture(stream_.get(), &graph);
    return own(context_, graph, driver().cuGraphDestroy.unchecked);
  }

  void enqueue(const Launch& launch) const {
    std::vector<uint64_t> values;
    for (const Address buffer : launch.buffers) values.push_back(pointer_to(buffer));
    values.insert(values.end(), launch.sizes.begin(), launch.sizes.end());
    std::vector<void*> parameters;
    for (uint64_t& value : values) parameters.push_back(&value);
    std::vector<EncodedTensorMap> maps;
    for (const TensorMap& map : launch.tensor_maps) maps.push_back(encode(map));
    for (EncodedTensorMap& map : maps) parameters.push_back(&map);
    if (launch.shared_bytes > 0)
      driver().cuFuncSetAttribute(launch.function.get(), max_dynamic_shared_size_bytes,
                                  launch.shared_bytes);
    driver().cuLaunchKernel(launch.function.get(), static_cast<unsigned>(launch.blocks), 1, 1,
                            launch.threads, 1, 1, launch.shared_bytes, stream_.get(),
                            parameters.data(), nullptr);
  }

  std::shared_ptr<void> instantiate(Handle graph) const {
    Handle executable = nullptr;
    driver().cuGraphInstantiateWithFlags(&executable, graph, 0);
    std::shared_ptr<void> owner = own(context_, executable, driver().cuGraphExecDestroy.unchecked);
    // Otherwise the first launch would do it, between the events.
    driver().cuGraphUpload(executable, stream_.get());
    return owner;
  }

  Handle context_;
  std::shared_ptr<void> stream_;
  std::shared_ptr<void> start_;
  std::shared_ptr<void> end_;
  std::list<Recording> recordings_;  ///< The most recently run first.
};

Target target_of(int device) {
  const auto attribute = [&](Attribute which) {
    int value = 0;
    driver().cuDeviceGetAttribute(&value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), name.size() - 1, device);
  int version = 0;
  driver().cuDriverGetVersion(&version);
  const int capability = 10 * attribute(capability_major) + attribute(capability_minor);
  return {.triple = std::string(host_triple()),
          .l2_bytes = attribute(l2_cache_size),
          .gpu = Gpu{.api = "cuda",
                     .name = name.data(),
                     .capability = capability,
                     .ptx = newest_ptx(version),
                     .units = attribute(multiprocessor_count),
                     .warp = attribute(warp_size),
                     .block_threads = attribute(max_threads_per_block),
                     .shared_bytes = attribute(max_shared_memory_per_block_optin),
                     .has_wgmma = capability == 90 && newest_ptx(version) >= Gpu::wgmma_ptx}};
}

class CudaDevice : public Device {
 public:
  explicit CudaDevice(int device) : device_(device), target_(target_of(device)) {}

  const Target& target() const override { return target_; }
  bool compiles_lazily() const override { return false; }

  Memory allocate(int64_t bytes) override {
    const Current current(context());
    Pointer pointer = 0;
    constexpr int out_of_memory = 2;
    const int status = driver().cuMemAlloc_v2.unchecked(&pointer, bytes);
    if (status == out_of_memory) throw OutOfMemory(bytes);
    if (status != 0) fail("cuMemAlloc_v2", status);
    return {{pointer}, own(context(), pointer, driver().cuMemFree_v2.unchecked)};
  }

  // The functions without a stream may return before the bytes have arrived.
  void upload(Address to, std::span<const std::byte> from) override {
    transfer(driver().cuMemcpyHtoDAsync_v2, pointer_to(to), from.data(), from.size());
  }
  void download(std::span<std::byte> to, Address from) override {
    transfer(driver().cuMemcpyDtoHAsync_v2, to.data(), pointer_to(from), to.size());
  }
  void copy(Address to, Address from, int64_t bytes) override {
    transfer(driver().cuMemcpyDtoDAsync_v2, pointer_to(to), pointer_to(from), bytes);
  }

  std::vector<Function> load(const std::string& code,
                             const std::vector<std::string>& names) override {
    const Current current(context());
    std::array<char, 4096> log{};
    std::array options{error_log_buffer, error_log_buffer_size};
    std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
    Handle module = nullptr;
    if (const int status = driver().cuModuleLoadDataEx.unchecked(
            &module, code.c_str(), options.size(), options.data(), values.data())) {
      throw Error("the driver cannot compile a kernel: {}\n{}", explain(status), log.data());
    }
    const std::shared_ptr<void> owner = own(context(), module, driver().cuModuleUnload.unchecked);
    std::vector<Function> functions;
    for (const std::string& name : names) {
      Handle function = nullptr;
      driver().cuModuleGetFunction(&function, module, name.c_str());
      functions.emplace_back(owner, function);
    }
    return functions;
  }

  std::unique_ptr<Stream> make_stream() override {
    const Current current(context());
    return std::make_unique<GraphStream>(context());
  }

 private:
  /// A context takes hundreds of megabytes, so a process that only describes the device makes none.
  Handle context() {
    const std::lock_guard lock(mutex_);
    if (context_ == nullptr) driver().cuDevicePrimaryCtxRetain(&context_, device_);
    if (!transfers_) {
      const Current current(context_);
      transfers_ = new_stream(context_);
    }
    return context_;
  }

  void transfer(const auto& call, auto to, auto from, size_t bytes) {
    const Current current(context());
    call(to, from, bytes, transfers_.get());
    driver().cuStreamSynchronize(transfers_.get());
  }

  int device_;
  Target target_;
  std::mutex mutex_;
  Handle context_ = nullptr;
  std::shared_ptr<void> transfers_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Device> open_cuda(int number) {
  using cuda::driver;
  int count = 0;
  if (const int status = driver().cuInit.unchecked(0); status == 0) {
    driver().cuDeviceGetCount(&count);
  } else if (status != cuda::error_no_device) {
    throw InputError("cannot start NVIDIA's driver: {}", cuda::explain(status));
  }
  if (number >= count) throw InputError("there is no cuda:{}; CUDA finds {} here", number, count);
  int device = 0;
  driver().cuDeviceGet(&device, number);
  return std::make_unique<cuda::CudaDevice>(device);
}

}  // namespace hone::gpu
