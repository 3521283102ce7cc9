#include "runtime/vm/gpu_launcher.h"

#include <algorithm>

#include "runtime/base/error.h"

namespace hone::vm {
namespace {

constexpr size_t flag_count = 1024;
/// Recursion can launch without end.
constexpr size_t most_pending = 1 << 14;

/// One in the arena has no allocation until the launches are flushed.
gpu::Address address_of(const Value& value) {
  return value.block ? gpu::Address{0, value.block.offset()} : value.on_gpu;
}

gpu::TensorMap tensor_map_of(const GpuTensorMap& map, gpu::Address start, const SizeTable& table,
                             std::span<const int64_t> sizes) {
  gpu::TensorMap made{start, map.element_bytes};
  for (const SizeId extent : map.extents) made.extents.push_back(table.evaluate(extent, sizes));
  for (const SizeId stride : map.strides) made.strides.push_back(table.evaluate(stride, sizes));
  made.box.assign(map.box.begin(), map.box.end());
  return made;
}

}  // namespace

GpuLauncher::GpuLauncher(gpu::Device& device)
    : device_(&device),
      stream_(device.make_stream()),
      flags_(device.allocate(flag_count * sizeof(int32_t))) {
  clear_flags();
}

void GpuLauncher::clear_flags() {
  device_->upload(flags_.address, std::vector<std::byte>(flag_count * sizeof(int32_t)));
}

gpu::Address GpuLauncher::settle(const Value& value) {
  flush();
  return resolve(address_of(value));
}

Tensor GpuLauncher::view(const Value& value) {
  Tensor tensor(value.dtype, value.shape);
  read(value, tensor.bytes());
  return tensor;
}

void GpuLauncher::read(const Value& from, std::span<std::byte> to) {
  const gpu::Address address = settle(from);
  if (!to.empty()) device_->download(to, address);
}

void GpuLauncher::write(const Value& to, std::span<const std::byte> from) {
  const gpu::Address address = settle(to);
  if (!from.empty()) device_->upload(address, from);
}

std::vector<gpu::Address> GpuLauncher::prepare_buffers(const KernelCode& kernel,
                                                       const KernelCall& call) {
  const GpuCode& code = kernel.gpu.value();
  std::vector<gpu::Address> addresses;
  for (const auto& [value, offset] : call.buffers) addresses.push_back(address_of(*value) + offset);
  // Launches run in order, so the blocks need only be kept apart from one another.
  std::vector<Arena::Block> scratch;
  for (const SizeId size : code.scratch_bytes) {
    const int64_t bytes = code.sizes.evaluate(size, call.sizes);
    scratch.push_back(allocate(bytes));
    addresses.push_back({0, scratch.back().offset()});
    if (!call.poisons_scratch) continue;
    flush();
    device_->upload(resolve(addresses.back()), std::vector(gpu::padded(bytes), poison));
  }
  if (code.checks_indices) {
    addresses.push_back(flags_.address + std::ssize(checking_) * int64_t{sizeof(int32_t)});
    checking_.push_back(kernel.name);
  }
  return addresses;
}

std::chrono::nanoseconds GpuLauncher::launch(const Module::Loaded& module, const KernelCall& call) {
  if (checking_.size() == flag_count || pending_.size() >= most_pending) flush();
  const KernelCode& kernel = module.executable.kernels[call.kernel];
  const GpuCode& code = kernel.gpu.value();
  const std::vector<gpu::Function>& functions = module.gpu_functions[call.kernel];
  const std::vector<gpu::Address> addresses = prepare_buffers(kernel, call);
  const auto require_within_limit = [&](int64_t count, const char* what) {
    if (count <= Gpu::most_blocks) return;
    throw InputError("the kernel {} has {} {}; on a GPU the limit is {}", kernel.name, what, count,
                     Gpu::most_blocks);
  };
  for (const int64_t size : call.sizes) require_within_limit(size, "a symbolic size of");
  for (size_t i = 0; i < code.launches.size(); ++i) {
    const GpuLaunch& shape = code.launches[i];
    gpu::Launch launch{functions[i], code.sizes.evaluate(shape.blocks, call.sizes), shape.threads};
    if (launch.blocks <= 0) continue;
    require_within_limit(launch.blocks, "a grid of");
    for (const int32_t buffer : shape.buffers) launch.buffers.push_back(addresses.at(buffer));
    launch.sizes.assign(call.sizes.begin(), call.sizes.end());
    launch.shared_bytes = shape.shared_bytes;
    for (const GpuTensorMap& map : shape.tensor_maps)
      launch.tensor_maps.push_back(
          tensor_map_of(map, addresses.at(map.buffer), code.sizes, call.sizes));
    pending_.push_back(std::move(launch));
  }
  return call.is_timed ? flush() : std::chrono::nanoseconds();
}

void GpuLauncher::grow_arena() {
  if (plan_.held_bytes() <= arena_bytes_) return;
  const int64_t bytes = std::max(plan_.held_bytes(), gpu::padded(arena_bytes_ + arena_bytes_ / 4));
  const gpu::Memory larger = device_->allocate(bytes);
  if (arena_bytes_ > 0) device_->copy(larger.address, arena_.address, arena_bytes_);
  arena_ = larger;
  arena_bytes_ = bytes;
}

gpu::Address GpuLauncher::resolve(gpu::Address address) const {
  return address.allocation == 0 ? arena_.address + address.offset : address;
}

std::chrono::nanoseconds GpuLauncher::flush() {
  std::vector<gpu::Launch> launches = std::exchange(pending_, {});
  const std::vector<std::string> checking = std::exchange(checking_, {});
  grow_arena();
  if (launches.empty()) return {};
  for (gpu::Launch& launch : launches) {
    for (gpu::Address& buffer : launch.buffers) buffer = resolve(buffer);
    for (gpu::TensorMap& map : launch.tensor_maps) map.start = resolve(map.start);
  }
  const std::chrono::nanoseconds time = stream_->run(launches);
  time_ += time;
  if (checking.empty()) return time;
  std::vector<int32_t> flags(checking.size());
  device_->download(std::as_writable_bytes(std::span(flags)), flags_.address);
  const auto failed = std::ranges::find(flags, 1);
  if (failed == flags.end()) return time;
  clear_flags();
  throw InputError("an index is out of range in the kernel {}", checking[failed - flags.begin()]);
}

std::chrono::nanoseconds GpuLauncher::wait() {
  flush();
  return std::exchange(time_, {});
}

void GpuLauncher::end_call() {
  wait();
  if (!plan_.end_call()) return;
  arena_ = {};
  arena_bytes_ = 0;
}

void GpuLauncher::abandon_call() {
  pending_.clear();
  checking_.clear();
  time_ = {};
}

}  // namespace hone::vm
