#include "runtime/devices/hip/hip.h"

#include <algorithm>
#include <cstring>

#include "runtime/base/out_of_memory.h"
#include "runtime/devices/gpu/driver.h"
#include "runtime/devices/gpu/stream.h"
#include "runtime/devices/hip/hip_calls.h"
#include "runtime/target/cpu.h"

namespace hone::gpu {
namespace hip {
namespace {

[[noreturn]] void fail(const char* function, int status) {
  if (status == error_out_of_memory) throw OutOfMemory(function);
  throw Error("{} failed with HIP error {}", function, status);
}

struct Calls {
#define HONE_CALL(name, ...) DriverCall<fail, int(__VA_ARGS__)> name{#name};
  HONE_HIP_CALLS(HONE_CALL)
#undef HONE_CALL
};

const Calls& driver() {
  static const Calls calls = [] {
    constexpr std::array files{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
    if (std::ranges::none_of(files, [](const char* file) {
          return dlopen(file, RTLD_NOW | RTLD_GLOBAL) != nullptr;
        }))
      load_driver("libamdhip64.so", "install ROCm's HIP runtime");
    return Calls();
  }();
  return calls;
}

/// Makes a device this thread's while it lives. The embedding program may be using another.
class Current {
 public:
  explicit Current(int device) {
    driver().hipGetDevice(&before_);
    driver().hipSetDevice(device);
  }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() { put_back_(before_); }

 private:
  int before_ = 0;
  int (*put_back_)(int) = driver().hipSetDevice.unchecked;
};

std::shared_ptr<void> create(const auto& call, const auto& destroy, auto... arguments) {
  Handle handle = nullptr;
  call(&handle, arguments...);
  return {handle, destroy.unchecked};
}

void* pointer_to(Address address) { return reinterpret_cast<void*>(address.pointer()); }

class Queue : public Stream {
 public:
  explicit Queue(int device) : device_(device) {
    const Current current(device);
    stream_ =
        create(driver().hipStreamCreateWithFlags, driver().hipStreamDestroy, stream_non_blocking);
  }

  void launch(const std::vector<Launch>& launches) override {
    const Current current(device_);
    for (const Launch& launch : launches) {
      // A grid's threads are counted in 32 bits.
      if (launch.blocks * launch.threads > UINT32_MAX)
        throw InputError("a launch has {} threads; with HIP the limit is {}",
                         launch.blocks * launch.threads, UINT32_MAX);
      std::vector<uint64_t> values;
      for (const Address buffer : launch.buffers) values.push_back(buffer.pointer());
      values.insert(values.end(), launch.sizes.begin(), launch.sizes.end());
      std::vector<void*> parameters;
      for (uint64_t& value : values) parameters.push_back(&value);
      driver().hipModuleLaunchKernel(launch.function.get(), launch.blocks, 1, 1, launch.threads, 1,
                                     1, launch.shared_bytes, stream_.get(), parameters.data(),
                                     nullptr);
    }
  }

  std::chrono::nanoseconds time(const std::vector<Launch>& launches) override {
    const Current current(device_);
    const std::shared_ptr<void> start = create(driver().hipEventCreate, driver().hipEventDestroy);
    const std::shared_ptr<void> end = create(driver().hipEventCreate, driver().hipEventDestroy);
    driver().hipEventRecord(start.get(), stream_.get());
    launch(launches);
    driver().hipEventRecord(end.get(), stream_.get());
    wait();
    float milliseconds = 0;
    driver().hipEventElapsedTime(&milliseconds, start.get(), end.get());
    return std::chrono::round<std::chrono::nanoseconds>(
        std::chrono::duration<double, std::milli>(milliseconds));
  }

  void upload(Address to, std::span<const std::byte> from) override {
    transfer(driver().hipMemcpyHtoDAsync, pointer_to(to), from.data(), from.size());
    wait();
  }
  void download(std::span<std::byte> to, Address from) override {
    transfer(driver().hipMemcpyDtoHAsync, to.data(), pointer_to(from), to.size());
    wait();
  }
  void copy(Address to, Address from, int64_t bytes) override {
    transfer(driver().hipMemcpyDtoDAsync, pointer_to(to), pointer_to(from), bytes);
  }

  void wait() override { driver().hipStreamSynchronize(stream_.get()); }

 private:
  void transfer(const auto& call, auto to, auto from, size_t bytes) const {
    const Current current(device_);
    call(to, from, bytes, stream_.get());
  }

  int device_;
  std::shared_ptr<void> stream_;
};

Target target_of(int device) {
  Properties properties{};
  driver().hipGetDeviceProperties(&properties, device);
  const char* architecture = properties.architecture.data();
  return {.triple = std::string(host_triple()),
          .l2_bytes = properties.l2_bytes,
          .gpu = Gpu{.api = "hip",
                     .name = properties.name.data(),
                     .units = properties.units,
                     .warp = properties.warp,
                     .block_threads = properties.block_threads,
                     .shared_bytes = static_cast<int64_t>(properties.shared_bytes),
                     .architecture = {architecture, std::strcspn(architecture, ":")}}};
}

class HipDevice : public Device {
 public:
  explicit HipDevice(int device)
      : device_(device), target_(target_of(device)), transfers_(device) {}

  const Target& target() const override { return target_; }
  bool compiles_lazily() const override { return false; }

  Memory allocate(int64_t bytes) override {
    const Current current(device_);
    const std::shared_ptr<void> owner = create(driver().hipMalloc, driver().hipFree, bytes);
    return {{reinterpret_cast<uint64_t>(owner.get())}, owner};
  }
  MappedMemory allocate_mapped(int64_t bytes) override { return {allocate(bytes)}; }

  void upload(Address to, std::span<const std::byte> from) override { transfers_.upload(to, from); }
  void download(std::span<std::byte> to, Address from) override { transfers_.download(to, from); }
  void copy(Address to, Address from, int64_t bytes) override {
    transfers_.copy(to, from, bytes);
    transfers_.wait();
  }

  std::vector<Function> load(const std::string& code, const std::vector<std::string>& names,
                             const std::optional<std::string>& /*flags*/) override {
    const Current current(device_);
    const auto load_image = [&](Handle* module) {
      if (const int status = driver().hipModuleLoadData.unchecked(module, code.data()))
        throw CodeRejected("the driver cannot load a kernel: HIP error {}", status);
    };
    const std::shared_ptr<void> module = create(load_image, driver().hipModuleUnload);
    std::vector<Function> functions;
    for (const std::string& name : names) {
      Handle function = nullptr;
      driver().hipModuleGetFunction(&function, module.get(), name.c_str());
      functions.emplace_back(module, function);
    }
    return functions;
  }

  std::unique_ptr<Stream> make_stream() override { return std::make_unique<Queue>(device_); }

 private:
  int device_;
  Target target_;
  Queue transfers_;
};

}  // namespace
}  // namespace hip

std::unique_ptr<Device> open_hip(int number) {
  int count = 0;
  const int status = hip::driver().hipGetDeviceCount.unchecked(&count);
  if (status != 0 && status != hip::error_no_device)
    throw InputError("cannot start AMD's driver: HIP error {}", status);
  if (number >= count) throw InputError("there is no hip:{}; HIP finds {} here", number, count);
  return std::make_unique<hip::HipDevice>(number);
}

}  // namespace hone::gpu
