#include "runtime/devices/opencl/opencl.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "runtime/devices/gpu/stream.h"
#include "runtime/devices/opencl/opencl_calls.h"
#include "runtime/target/cpu.h"

namespace hone::gpu {
namespace opencl {
namespace {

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
template <typename Handle>
std::vector<Handle> ask_list(const auto& call, cl_int absent, auto... subject) {
  cl_uint count = 0;
  const cl_int status = call.unchecked(subject..., 0, nullptr, &count);
  if (status != CL_SUCCESS && status != absent) fail(call.name, status);
  std::vector<Handle> handles(status == CL_SUCCESS ? count : 0);
  if (!handles.empty()) call(subject..., count, handles.data(), nullptr);
  return handles;
}

cl_mem buffer_of(Address address) { return reinterpret_cast<cl_mem>(address.allocation); }

class Queue : public Stream {
 public:
  Queue(cl_context context, cl_device_id device)
      : queue_(driver().clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE)) {}

  void launch(const std::vector<Launch>& launches) override {
    for (const Launch& launch : launches) enqueue(launch);
  }

  std::chrono::nanoseconds time(const std::vector<Launch>& launches) override {
    Owned<cl_event> first;
    Owned<cl_event> last;
    for (const Launch& launch : launches) {
      last = enqueue(launch);
      if (!first) first = last;
    }
    cl_event event = last.get();
    driver().clWaitForEvents(1, &event);
    const auto& time_of = driver().clGetEventProfilingInfo;
    return std::chrono::nanoseconds(
        ask<cl_ulong>(time_of, event, CL_PROFILING_COMMAND_END) -
        ask<cl_ulong>(time_of, first.get(), CL_PROFILING_COMMAND_START));
  }

  void upload(Address to, std::span<const std::byte> from) override {
    transfer(driver().clEnqueueWriteBuffer, buffer_of(to), CL_BLOCKING, to.offset, from.size(),
             from.data());
  }
  void download(std::span<std::byte> to, Address from) override {
    transfer(driver().clEnqueueReadBuffer, buffer_of(from), CL_BLOCKING, from.offset, to.size(),
             to.data());
  }
  void copy(Address to, Address from, int64_t bytes) override {
    transfer(driver().clEnqueueCopyBuffer, buffer_of(from), buffer_of(to), from.offset, to.offset,
             bytes);
  }

  void wait() override { driver().clFinish(queue_.get()); }

 private:
  void transfer(const auto& command, auto... args) const {
    command(queue_.get(), args..., 0, nullptr, nullptr);
  }

  /// Returns the launch's event.
  Owned<cl_event> enqueue(const Launch& launch) const {
    static std::mutex arguments;  // They are kept in the kernel, which threads share.
    const std::lock_guard lock(arguments);
    auto* const kernel = static_cast<cl_kernel>(launch.function.get());
    if (launch.foreign) return enqueue_foreign(kernel, launch);
    cl_uint index = 0;
    const auto pass = [&](auto value) {
      driver().clSetKernelArg(kernel, index++, sizeof value, &value);
    };
    for (const Address buffer : launch.buffers) {
      pass(buffer.allocation);
      pass(buffer.offset);
    }
    for (const int64_t size : launch.sizes) pass(size);
    return start(kernel, {launch.blocks, 1, 1}, {launch.threads, 1, 1});
  }

  /// It takes no offsets, so each tensor becomes a buffer of its own.
  Owned<cl_event> enqueue_foreign(cl_kernel kernel, const Launch& launch) const {
    const ForeignCall& call = launch.foreign.value();
    const auto count = ask<cl_uint>(driver().clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
    if (count != call.arguments.size())
      throw InputError("the kernel takes {} arguments, and is given {}", count,
                       call.arguments.size());
    std::vector<Owned<cl_mem>> parts;
    for (cl_uint index = 0; const auto& [buffer, bytes, bits] : call.arguments) {
      if (buffer == ForeignCall::Argument::scalar) {
        if (driver().clSetKernelArg.unchecked(kernel, index++, bytes, &bits) == CL_SUCCESS)
          continue;
        throw InputError("the kernel's argument {} is no scalar of {} bytes", index, bytes);
      }
      const Address address = launch.buffers.at(buffer);
      const cl_buffer_region region{static_cast<size_t>(address.offset),
                                    static_cast<size_t>(std::max<int64_t>(bytes, 1))};
      cl_mem part = parts
                        .emplace_back(driver().clCreateSubBuffer(
                            buffer_of(address), 0, CL_BUFFER_CREATE_TYPE_REGION, &region))
                        .get();
      if (driver().clSetKernelArg.unchecked(kernel, index++, sizeof(cl_mem), &part) != CL_SUCCESS)
        throw InputError("the kernel's argument {} is no pointer to global memory", index);
    }
    return start(kernel, call.grid, call.block);
  }

  Owned<cl_event> start(cl_kernel kernel, const std::array<int64_t, 3>& grid,
                        const std::array<int64_t, 3>& block) const {
    std::array<size_t, 3> threads{};
    std::array<size_t, 3> total{};
    cl_uint rank = 1;
    for (cl_uint axis = 0; axis < total.size(); ++axis) {
      threads[axis] = block[axis];
      total[axis] = grid[axis] * block[axis];
      if (total[axis] > 1) rank = axis + 1;
    }
    cl_event event = nullptr;
    driver().clEnqueueNDRangeKernel(queue_.get(), kernel, rank, nullptr, total.data(),
                                    threads.data(), 0, nullptr, &event);
    return {event, driver().clReleaseEvent.unchecked};
  }

  Owned<cl_command_queue> queue_;
};

Target target_of(cl_device_id device) {
  const auto& info = driver().clGetDeviceInfo;
  // How many threads a kernel may have is known only once it is built, and falls as it takes more
  // registers. Few devices that allow more than this do so for a large register tile.
  constexpr size_t safe_threads = 256;
  const size_t threads =
      std::min({safe_threads, ask<size_t>(info, device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                ask<std::array<size_t, 8>>(info, device, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0]});
  return {.triple = std::string(host_triple()),
          .l2_bytes = ask<int64_t>(info, device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
          .gpu = Gpu{
              .api = "opencl",
              .name = ask_text(info, device, CL_DEVICE_NAME),
              .units = ask<int>(info, device, CL_DEVICE_MAX_COMPUTE_UNITS),
              .block_threads = static_cast<int>(threads),
              .shared_bytes = ask<int64_t>(info, device, CL_DEVICE_LOCAL_MEM_SIZE),
              .has_f64 = ask<cl_device_fp_config>(info, device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0}};
}

std::string type_macros(cl_kernel kernel) {
  std::string macros;
  for (cl_uint i = 0; i < ask<cl_uint>(driver().clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS); ++i) {
    const std::string type =
        ask_text(driver().clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_TYPE_NAME);
    macros += fmt::format("#define {}{} {}\n", opencl_type_macro, i,
                          type.substr(0, type.find_first_of("*[")));
  }
  return macros;
}

class OpenClDevice : public Device {
 public:
  explicit OpenClDevice(cl_device_id device)
      : device_(device),
        target_(target_of(device)),
        context_(driver().clCreateContext(nullptr, 1, &device_, nullptr, nullptr)),
        transfers_(context_.get(), device_) {
    const auto f32 =
        ask<cl_device_fp_config>(driver().clGetDeviceInfo, device, CL_DEVICE_SINGLE_FP_CONFIG);
    if ((f32 & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0)
      options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
  }

  const Target& target() const override { return target_; }
  bool compiles_lazily() const override { return true; }

  Memory allocate(int64_t bytes) override {
    const Owned<cl_mem> buffer =
        driver().clCreateBuffer(context_.get(), CL_MEM_READ_WRITE, bytes, nullptr);
    return {{reinterpret_cast<uint64_t>(buffer.get())}, buffer};
  }

  MappedMemory allocate_mapped(int64_t bytes) override { return {allocate(bytes)}; }

  // Other queues are sure to see a command's effect only once it has finished.
  void upload(Address to, std::span<const std::byte> from) override {
    transfers_.upload(to, from);
    transfers_.wait();
  }
  void download(std::span<std::byte> to, Address from) override { transfers_.download(to, from); }
  void copy(Address to, Address from, int64_t bytes) override {
    transfers_.copy(to, from, bytes);
    transfers_.wait();
  }

  std::vector<Function> load(const std::string& code, const std::vector<std::string>& names,
                             const std::optional<std::string>& flags) override {
    const bool asks_types = code.find(opencl_type_macro) != std::string::npos;
    const std::string options = flags.value_or(options_);
    const Owned<cl_program> program =
        build(code, options + (asks_types ? " -cl-kernel-arg-info" : ""));
    std::vector<Function> functions;  // A kernel keeps its program.
    for (const std::string& name : names)
      functions.push_back(driver().clCreateKernel(program.get(), name.c_str()));
    if (asks_types)
      build(type_macros(static_cast<cl_kernel>(functions.at(0).get())) + code, options);
    return functions;
  }

  std::unique_ptr<Stream> make_stream() override {
    return std::make_unique<Queue>(context_.get(), device_);
  }

 private:
  Owned<cl_program> build(const std::string& code, const std::string& options) const {
    const char* source = code.c_str();
    Owned<cl_program> program =
        driver().clCreateProgramWithSource(context_.get(), 1, &source, nullptr);
    if (const cl_int status = driver().clBuildProgram.unchecked(
            program.get(), 1, &device_, options.c_str(), nullptr, nullptr)) {
      throw CodeRejected(
          "the driver cannot compile a kernel: OpenCL error {}\n{}", status,
          ask_text(driver().clGetProgramBuildInfo, program.get(), device_, CL_PROGRAM_BUILD_LOG));
    }
    return program;
  }

  cl_device_id device_;
  Target target_;
  Owned<cl_context> context_;
  Queue transfers_;
  std::string options_ = "-w";
};

/// Those of every platform, GPUs first.
std::vector<cl_device_id> all_devices() {
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform :
       ask_list<cl_platform_id>(driver().clGetPlatformIDs, CL_PLATFORM_NOT_FOUND_KHR)) {
    const auto found = ask_list<cl_device_id>(driver().clGetDeviceIDs, CL_DEVICE_NOT_FOUND,
                                              platform, CL_DEVICE_TYPE_ALL);
    devices.insert(devices.end(), found.begin(), found.end());
  }
  std::ranges::stable_partition(devices, [](cl_device_id device) {
    const auto type = ask<cl_device_type>(driver().clGetDeviceInfo, device, CL_DEVICE_TYPE);
    return (type & CL_DEVICE_TYPE_GPU) != 0;
  });
  return devices;
}

}  // namespace
}  // namespace opencl

std::unique_ptr<Device> open_opencl(int number) {
  const std::vector<cl_device_id> devices = opencl::all_devices();
  if (number >= std::ssize(devices))
    throw InputError("there is no opencl:{}; OpenCL finds {} here", number, devices.size());
  return std::make_unique<opencl::OpenClDevice>(devices[number]);
}

}  // namespace hone::gpu
