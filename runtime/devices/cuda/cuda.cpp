#include "runtime/devices/cuda/cuda.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "runtime/devices/cuda/context.h"
#include "runtime/devices/cuda/stream.h"
#include "runtime/target/cpu.h"

namespace hone::gpu {
namespace cuda {
namespace {

/// CUDA 11.n takes PTX 7.n, and so on, except that 12.6 brought no new version and the rest of 12
/// is one behind.
int newest_ptx(int driver_version) {
  const int major = driver_version / 1000;
  const int minor = std::min(driver_version % 1000 / 10, 9);
  return 10 * (major - 4) + minor - (major == 12 && minor >= 6 ? 1 : 0);
}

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
    return new_memory(context(), bytes);
  }

  MappedMemory allocate_mapped(int64_t bytes) override {
    const Current current(context());
    return new_pinned_memory(context(), bytes);
  }

  // The functions without a stream may return before the bytes have arrived.
  void upload(Address to, std::span<const std::byte> from) override {
    transfer(driver().cuMemcpyHtoDAsync_v2, to.pointer(), from.data(), from.size());
  }
  void download(std::span<std::byte> to, Address from) override {
    transfer(driver().cuMemcpyDtoHAsync_v2, to.data(), from.pointer(), to.size());
  }
  void copy(Address to, Address from, int64_t bytes) override {
    transfer(driver().cuMemcpyDtoDAsync_v2, to.pointer(), from.pointer(), bytes);
  }

  std::vector<Function> load(const std::string& code, const std::vector<std::string>& names,
                             const std::optional<std::string>& /*flags*/) override {
    const Current current(context());
    std::array<char, 4096> log{};
    std::array options{error_log_buffer, error_log_buffer_size};
    std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size() - 1)};
    Handle module = nullptr;
    if (const int status = driver().cuModuleLoadDataEx.unchecked(
            &module, code.c_str(), options.size(), options.data(), values.data())) {
      throw CodeRejected("the driver cannot compile a kernel: {}\n{}", explain(status), log.data());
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
    return cuda::make_stream(context());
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
