#include "runtime/vm/gpu_launcher.h"

#include <algorithm>
#include <utility>

#include "runtime/base/error.h"

namespace hone::vm {
namespace {

/// Recursion can launch without end.
constexpr size_t most_pending = 1 << 14;
/// A caller whose stream is never idle waits once it has so many.
constexpr size_t most_retired_arenas = 8;

/// One in the arena has no allocation until the launches are flushed.
gpu::Address address_of(const Value& value) {
  return value.block ? gpu::Address{0, value.block.offset()} : value.on_gpu;
}

gpu::TensorMap tensor_map_of(const GpuTensorMap& map, gpu::Address start, const SizeTable& table,
                             std::span<const int64_t> sizes) {
  gpu::TensorMap made{start, map.element_bytes};
  for (const SizeId extent : map.extents) made.extents.push_back(table.evaluate(extent, sizes));
  for (const SizeId stride : map.strides) made.strides.push_back(table.evaluate(stride, sizes));
  if (const uint64_t longest = std::ranges::max(made.extents); longest > Gpu::most_blocks)
    throw InputError("a matrix has {} rows or columns; for a bulk copy the limit is {}", longest,
                     Gpu::most_blocks);
  made.box.assign(map.box.begin(), map.box.end());
  return made;
}

}  // namespace

GpuLauncher::GpuLauncher(gpu::Device& device)
    : device_(&device), flags_(device), stream_(device.make_stream()) {}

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
  if (to.empty()) return;
  synchronize();
  stream_->download(to, address);
}

void GpuLauncher::write(const Value& to, std::span<const std::byte> from) {
  const gpu::Address address = settle(to);
  if (!from.empty()) stream_->upload(address, from);
}

void GpuLauncher::copy(KernelCall::Buffer from, KernelCall::Buffer to, int64_t bytes) {
  if (bytes > 0)
    stream_->copy(settle(*to.value) + to.offset, settle(*from.value) + from.offset, bytes);
}

bool GpuLauncher::is_usable(const gpu::Array& array) {
  return array.byte_count() > 0 && array.memory.address.offset % gpu::vector_alignment == 0;
}

Value GpuLauncher::value_of(const gpu::Array& array) {
  Value value;
  value.borrow(array);
  if (is_usable(array)) return value;
  value.block = allocate(value.byte_count());
  if (value.byte_count() > 0)
    stream_->copy(settle(value), array.memory.address, value.byte_count());
  return value;
}

Value GpuLauncher::value_of(const Tensor& tensor) {
  Value value{tensor.dtype(), tensor.shape(), allocate(std::ssize(tensor.bytes()))};
  write(value, tensor.bytes());
  return value;
}

void GpuLauncher::copy(const Value& from, gpu::Address to) {
  const bool is_in_place = !from.block && from.on_gpu == to;
  if (!is_in_place && from.byte_count() > 0) stream_->copy(to, settle(from), from.byte_count());
}

std::vector<GpuLauncher::Range> GpuLauncher::prepare_buffers(const KernelCode& kernel,
                                                             const KernelCall& call) {
  const GpuCode& code = kernel.gpu.value();
  std::vector<Range> ranges;
  for (const auto& [value, offset] : call.buffers)
    ranges.push_back({address_of(*value) + offset,
                      (value->block ? value->byte_count() : value->gpu_room) - offset});
  // Launches run in order, so the blocks need only be kept apart from one another.
  std::vector<Arena::Block> scratch;
  for (const SizeId size : code.scratch_bytes) {
    const int64_t bytes = code.sizes.evaluate(size, call.sizes);
    scratch.push_back(allocate(bytes));
    ranges.push_back({{0, scratch.back().offset()}, bytes});
    if (!call.poisons_scratch) continue;
    flush();
    stream_->upload(resolve(ranges.back().start), std::vector(gpu::padded(bytes), poison));
  }
  if (code.checks_indices) ranges.push_back({flags_.address_for(kernel.name), sizeof(int32_t)});
  return ranges;
}

std::chrono::nanoseconds GpuLauncher::launch(const Module::Loaded& module, const KernelCall& call) {
  if (pending_.size() >= most_pending) flush();
  const KernelCode& kernel = module.executable.kernels[call.kernel];
  const GpuCode& code = kernel.gpu.value();
  const std::vector<gpu::Function>& functions = module.gpu_functions[call.kernel];
  const std::vector<Range> ranges = prepare_buffers(kernel, call);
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
    for (const int32_t buffer : shape.buffers) {
      launch.buffers.push_back(ranges.at(buffer).start);
      launch.buffer_bytes.push_back(ranges.at(buffer).bytes);
    }
    launch.sizes.assign(call.sizes.begin(), call.sizes.end());
    launch.shared_bytes = shape.shared_bytes;
    launch.foreign = shape.foreign;
    for (const GpuTensorMap& map : shape.tensor_maps)
      launch.tensor_maps.push_back(
          tensor_map_of(map, ranges.at(map.buffer).start, code.sizes, call.sizes));
    pending_.push_back(std::move(launch));
  }
  return call.is_timed ? flush(true) : std::chrono::nanoseconds();
}

void GpuLauncher::grow_arena() {
  if (plan_.held_bytes() <= arena_.bytes) return;
  const int64_t bytes = std::max(plan_.held_bytes(), gpu::padded(arena_.bytes + arena_.bytes / 4));
  Backing larger{device_->allocate(bytes), bytes};
  if (arena_has_values_) stream_->copy(larger.memory.address, arena_.memory.address, arena_.bytes);
  retire_arena();
  arena_ = std::move(larger);
  if (borrower_ != nullptr && borrower_->is_capturing()) keep(arena_.memory.owner);
}

void GpuLauncher::retire_arena() {
  if (arena_.bytes > 0) retired_.push_back(std::exchange(arena_, {}).memory);
}

gpu::Address GpuLauncher::resolve(gpu::Address address) const {
  return address.allocation == 0 ? arena_.memory.address + address.offset : address;
}

std::chrono::nanoseconds GpuLauncher::flush(bool is_timed) {
  std::vector<gpu::Launch> launches = std::exchange(pending_, {});
  grow_arena();
  arena_has_values_ = arena_.bytes > 0;
  if (launches.empty()) return {};
  for (gpu::Launch& launch : launches) {
    for (gpu::Address& buffer : launch.buffers) buffer = resolve(buffer);
    for (gpu::TensorMap& map : launch.tensor_maps) map.start = resolve(map.start);
  }
  if (!is_timed && !is_timing_) {
    stream_->launch(launches);
    return {};
  }
  const std::chrono::nanoseconds time = stream_->time(launches);
  time_ += time;
  synchronize();
  return time;
}

void GpuLauncher::synchronize() {
  stream_->wait();
  retired_.clear();
  if (const std::optional<std::string> kernel = flags_.take_failure()) {
    throw InputError("an index is out of range in the kernel {}{}", *kernel,
                     borrower_ != nullptr ? ", perhaps in an earlier call on a stream" : "");
  }
}

std::chrono::nanoseconds GpuLauncher::wait() {
  try {
    flush();
    synchronize();
  } catch (...) {
    abandon_call();
    throw;
  }
  is_timing_ = false;
  return std::exchange(time_, {});
}

void GpuLauncher::end_call() {
  wait();
  arena_has_values_ = false;
  if (plan_.end_call()) arena_ = {};
}

void GpuLauncher::abandon_call() {
  pending_.clear();
  arena_has_values_ = false;
  is_timing_ = false;
  time_ = {};
  if (is_on_callers_stream_) return;
  stream_->wait();
  // The flags of calls on streams have yet to be reported.
  if (borrower_ == nullptr) flags_.take_failure();
}

void GpuLauncher::call_on(gpu::StreamHandle stream, const std::function<void()>& call) {
  borrower_ = dynamic_cast<gpu::BorrowingStream*>(stream_.get());
  if (borrower_ == nullptr) {
    throw InputError("a module for {} cannot run on a stream; call it with tensors in host memory",
                     device_->target().gpu.value().api);
  }
  if (is_timing_) end_call();
  borrower_->begin_call(stream);
  is_on_callers_stream_ = true;
  // A captured call may be replayed beside any other, so it has an arena of its own.
  const bool is_captured = borrower_->is_capturing();
  Backing set_aside = is_captured ? std::exchange(arena_, {}) : Backing();
  try {
    if (!is_captured) {
      // To free memory the driver may wait for the whole GPU, so that is left for an idle moment.
      if (borrower_->began_idle()) retired_.clear();
      if (retired_.size() >= most_retired_arenas || flags_.shows_a_failure()) synchronize();
    }
    call();
    flush();
  } catch (...) {
    end_call_on_stream(std::move(set_aside));
    throw;
  }
  end_call_on_stream(std::move(set_aside));
}

void GpuLauncher::end_call_on_stream(Backing set_aside) {
  abandon_call();
  is_on_callers_stream_ = false;
  if (borrower_->is_capturing()) arena_ = std::move(set_aside);
  if (plan_.end_call()) retire_arena();
  borrower_->end_call();
}

gpu::StreamArray GpuLauncher::new_output(const Value& like) {
  HONE_CHECK(is_on_callers_stream_);
  const std::shared_ptr<gpu::StreamMemory> memory = borrower_->allocate(like.byte_count());
  return {{device_, like.dtype, like.shape, {memory->address(), memory}}, memory};
}

void GpuLauncher::keep(std::shared_ptr<void> owner) {
  if (borrower_ != nullptr) borrower_->keep(std::move(owner));
}

}  // namespace hone::vm
