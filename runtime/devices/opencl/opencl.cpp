#include <algorithm>
#include <array>
#include <mutex>

#include "runtime/base/out_of_memory.h"
#include "runtime/devices/driver.h"
#include "runtime/target/cpu.h"

// Everything here is in OpenCL 1.2.
namespace hone::gpu {
namespace {

using Handle = void*;

/// What `clGetDeviceInfo` and its kin are asked for.
enum Query : unsigned {
  device_type = 0x1000,
  compute_units = 0x1002,
  max_work_group_size = 0x1004,
  max_work_item_sizes = 0x1005,
  single_fp_config = 0x101B,
  global_cache_size = 0x101E,
  local_memory_size = 0x1023,
  device_name = 0x102B,
  double_fp_config = 0x1032,
  build_log = 0x1183,
  command_start = 0x1282,
  command_end = 0x1283,
};
constexpr uint64_t type_gpu = 1 << 2;
constexpr uint64_t type_all = 0xFFFFFFFF;
constexpr uint64_t correctly_rounded_division = 1 << 7;
constexpr uint64_t queue_profiling = 1 << 1;
constexpr uint64_t memory_read_write = 1;
constexpr unsigned blocking = 1;
constexpr int device_not_found = -1;
constexpr int platform_not_found = -1001;

[[noreturn]] void fail(const char* function, int status) {
  // -5 stands for any other resource, and with some drivers for a fault.
  // -61 stands for a buffer larger than the device takes, which may be a quarter of its memory.
  if (status == -4 || status == -6 || status == -61) throw OutOfMemory(function);
  throw Error("{} failed with OpenCL error {}{}", function, status,
              status == -5 ? ": out of resources" : "");
}

template <typename... Args>
using Call = DriverCall<fail, Args...>;

/// A function that returns a new object and, through its last parameter, a status.
template <typename... Args>
struct Create {
  const char* name;
  const char* release_name;
  Handle (*create)(Args..., int*) = find_in_driver<Handle(Args..., int*)>(name);
  int (*release)(Handle) = find_in_driver<int(Handle)>(release_name);

  std::shared_ptr<void> operator()(Args... args) const {
    int status = 0;
    Handle made = create(args..., &status);
    if (status != 0) fail(name, status);
    return {made, release};
  }
};

struct Calls {
  /// The last three parameters of a command are the events to wait for, and the one to make.
  template <typename... Args>
  using Command = Call<Handle, Args..., unsigned, const Handle*, Handle*>;

  Call<unsigned, Handle*, unsigned*> platforms{"clGetPlatformIDs"};
  Call<Handle, uint64_t, unsigned, Handle*, unsigned*> devices{"clGetDeviceIDs"};
  Call<Handle, Query, size_t, void*, size_t*> device_info{"clGetDeviceInfo"};
  Create<const intptr_t*, unsigned, const Handle*, void*, void*> context{"clCreateContext",
                                                                         "clReleaseContext"};
  Create<Handle, Handle, uint64_t> queue{"clCreateCommandQueue", "clReleaseCommandQueue"};
  Create<Handle, uint64_t, size_t, void*> buffer{"clCreateBuffer", "clReleaseMemObject"};
  Create<Handle, unsigned, const char**, const size_t*> program{"clCreateProgramWithSource",
                                                                "clReleaseProgram"};
  Create<Handle, const char*> kernel{"clCreateKernel", "clReleaseKernel"};
  Call<Handle, unsigned, const Handle*, const char*, void*, void*> build{"clBuildProgram"};
  Call<Handle, Handle, Query, size_t, void*, size_t*> build_info{"clGetProgramBuildInfo"};
  Call<Handle, unsigned, size_t, const void*> set_argument{"clSetKernelArg"};
  Command<Handle, unsigned, size_t, size_t, const void*> write{"clEnqueueWriteBuffer"};
  Command<Handle, unsigned, size_t, size_t, void*> read{"clEnqueueReadBuffer"};
  Command<Handle, Handle, size_t, size_t, size_t> copy{"clEnqueueCopyBuffer"};
  Command<Handle, unsigned, const size_t*, const size_t*, const size_t*> launch{
      "clEnqueueNDRangeKernel"};
  Call<Handle> finish{"clFinish"};
  Call<unsigned, const Handle*> wait{"clWaitForEvents"};
  Call<Handle, Query, size_t, void*, size_t*> event_time{"clGetEventProfilingInfo"};
  Call<Handle> release_event{"clReleaseEvent"};
};

const Calls& driver() {
  static const Calls calls = [] {
    load_driver("libOpenCL.so.1", "install the OpenCL driver of the GPU's maker");
    return Calls();
  }();
  return calls;
}

template <typename T>
T ask(const auto& call, auto... subject) {
  T value{};
  call(subject..., sizeof value, &value, nullptr);
  return value;
}

std::string ask_text(const auto& call, auto... subject) {
  size_t size = 0;
  call(subject..., 0, nullptr, &size);
  std::vector<char> text(size + 1);
  call(subject..., text.size(), text.data(), nullptr);
  return text.data();
}

/// `absent` is the status that stands for an empty list.
std::vector<Handle> ask_list(const auto& call, int absent, auto... subject) {
  unsigned count = 0;
  const int status = call.unchecked(subject..., 0, nullptr, &count);
  if (status != 0 && status != absent) fail(call.name, status);
  std::vector<Handle> handles(status == 0 ? count : 0);
  if (!handles.empty()) call(subject..., count, handles.data(), nullptr);
  return handles;
}

Handle buffer_of(Address address) { return reinterpret_cast<Handle>(address.allocation); }

class Queue : public Stream {
 public:
  Queue(Handle context, Handle device) : queue_(driver().queue(context, device, queue_profiling)) {}

  std::chrono::nanoseconds run(const std::vector<Launch>& launches) override {
    std::shared_ptr<void> first;
    std::shared_ptr<void> last;
    try {
      for (const Launch& launch : launches) {
        last = enqueue(launch);
        if (!first) first = last;
      }
    } catch (...) {  // The caller is about to reuse the buffers.
      driver().finish.unchecked(queue_.get());
      throw;
    }
    Handle event = last.get();
    driver().wait(1, &event);
    return std::chrono::nanoseconds(ask<uint64_t>(driver().event_time, event, command_end) -
                                    ask<uint64_t>(driver().event_time, first.get(), command_start));
  }

 private:
  /// Returns the launch's event.
  std::shared_ptr<void> enqueue(const Launch& launch) const {
    static std::mutex arguments;  // They are kept in the kernel, which threads share.
    const std::lock_guard lock(arguments);
    unsigned place = 0;
    const auto pass = [&](auto value) {
      driver().set_argument(launch.function.get(), place++, sizeof value, &value);
    };
    for (const Address buffer : launch.buffers) {
      pass(buffer.allocation);
      pass(buffer.offset);
    }
    for (const int64_t size : launch.sizes) pass(size);
    const size_t threads = launch.threads;
    const size_t total = launch.blocks * threads;
    Handle event = nullptr;
    driver().launch(queue_.get(), launch.function.get(), 1, nullptr, &total, &threads, 0, nullptr,
                    &event);
    return {event, driver().release_event.unchecked};
  }

  std::shared_ptr<void> queue_;
};

Target target_of(Handle device) {
  const auto& info = driver().device_info;
  // How many threads a kernel may have is known only once it is built, and falls as it takes more
  // registers. Few devices that allow more than this do so for a large register tile.
  constexpr size_t safe_threads = 256;
  const size_t threads =
      std::min({safe_threads, ask<size_t>(info, device, max_work_group_size),
                ask<std::array<size_t, 8>>(info, device, max_work_item_sizes)[0]});
  return {.triple = std::string(host_triple()),
          .l2_bytes = ask<int64_t>(info, device, global_cache_size),
          .gpu = Gpu{.api = "opencl",
                     .name = ask_text(info, device, device_name),
                     .units = ask<int>(info, device, compute_units),
                     .block_threads = static_cast<int>(threads),
                     .shared_bytes = ask<int64_t>(info, device, local_memory_size),
                     .has_f64 = ask<uint64_t>(info, device, double_fp_config) != 0}};
}

class OpenClDevice : public Device {
 public:
  explicit OpenClDevice(Handle device)
      : device_(device),
        target_(target_of(device)),
        context_(driver().context(nullptr, 1, &device_, nullptr, nullptr)),
        transfers_(driver().queue(context_.get(), device_, 0)) {
    if ((ask<uint64_t>(driver().device_info, device, single_fp_config) &
         correctly_rounded_division) != 0) {
      options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
  }

  const Target& target() const override { return target_; }

  Memory allocate(int64_t bytes) override {
    const std::shared_ptr<void> buffer =
        driver().buffer(context_.get(), memory_read_write, bytes, nullptr);
    return {{reinterpret_cast<uint64_t>(buffer.get())}, buffer};
  }

  void upload(Address to, std::span<const std::byte> from) override {
    transfer(driver().write, buffer_of(to), blocking, to.offset, from.size(), from.data());
  }
  void download(std::span<std::byte> to, Address from) override {
    transfer(driver().read, buffer_of(from), blocking, from.offset, to.size(), to.data());
  }
  void copy(Address to, Address from, int64_t bytes) override {
    transfer(driver().copy, buffer_of(from), buffer_of(to), from.offset, to.offset, bytes);
  }

  std::vector<Function> load(const std::string& code,
                             const std::vector<std::string>& names) override {
    const char* source = code.c_str();
    const std::shared_ptr<void> program = driver().program(context_.get(), 1, &source, nullptr);
    if (const int status = driver().build.unchecked(program.get(), 1, &device_, options_.c_str(),
                                                    nullptr, nullptr)) {
      throw Error("the driver cannot compile a kernel: OpenCL error {}\n{}", status,
                  ask_text(driver().build_info, program.get(), device_, build_log));
    }
    std::vector<Function> functions;  // A kernel keeps its program.
    for (const std::string& name : names)
      functions.push_back(driver().kernel(program.get(), name.c_str()));
    return functions;
  }

  std::unique_ptr<Stream> make_stream() override {
    return std::make_unique<Queue>(context_.get(), device_);
  }

 private:
  /// Other queues are sure to see a command's effect only once it has finished.
  void transfer(const auto& command, auto... args) const {
    command(transfers_.get(), args..., 0, nullptr, nullptr);
    driver().finish(transfers_.get());
  }

  Handle device_;
  Target target_;
  std::shared_ptr<void> context_;
  std::shared_ptr<void> transfers_;
  std::string options_ = "-w";
};

}  // namespace

std::unique_ptr<Device> open_opencl(int number) {
  std::vector<Handle> devices;
  for (Handle platform : ask_list(driver().platforms, platform_not_found)) {
    for (Handle device : ask_list(driver().devices, device_not_found, platform, type_all))
      devices.push_back(device);
  }
  std::ranges::stable_partition(devices, [](Handle device) {
    return (ask<uint64_t>(driver().device_info, device, device_type) & type_gpu) != 0;
  });
  if (number >= std::ssize(devices))
    throw InputError("there is no opencl:{}; OpenCL finds {} here", number, devices.size());
  return std::make_unique<OpenClDevice>(devices[number]);
}

}  // namespace hone::gpu
