#include "runtime/state/buffer.h"

#include <algorithm>

#include "runtime/vm/gpu_launcher.h"

namespace hone::state {

void Buffer::reserve(int64_t bytes) {
  if (size_ > 0 && bytes <= size_) return;
  const int64_t size = gpu::padded(std::max(bytes, size_ + size_ / 2));
  if (device_ != nullptr) {
    on_gpu_ = device_->allocate(size);
  } else {
    on_host_ = allocate_pages(size);
  }
  size_ = size;
}

void Buffer::write(int64_t offset, std::span<const std::byte> from) const {
  if (device_ == nullptr) {
    std::ranges::copy(from, on_host_.data.get() + offset);
  } else if (!from.empty()) {
    device_->upload(on_gpu_.address + offset, from);
  }
}

void Buffer::read(int64_t offset, std::span<std::byte> to) const {
  if (device_ == nullptr) {
    std::copy_n(on_host_.data.get() + offset, to.size(), to.data());
  } else if (!to.empty()) {
    device_->download(to, on_gpu_.address + offset);
  }
}

void Buffer::take(const vm::Value& value, vm::Launcher& launcher) const {
  if (device_ != nullptr) {
    dynamic_cast<vm::GpuLauncher&>(launcher).copy(value, on_gpu_.address);
  } else {
    launcher.read(value, {on_host_.data.get(), static_cast<size_t>(value.byte_count())});
  }
}

void Buffer::lend_to(vm::Value& value) const {
  value.borrowed = on_host_.data.get();
  value.on_gpu = on_gpu_.address;
  value.gpu_room = size_;
}

bool Buffer::holds(const vm::Value& value) const {
  if (size_ == 0 || value.block) return false;
  return device_ != nullptr ? value.on_gpu == on_gpu_.address
                            : value.borrowed == on_host_.data.get();
}

}  // namespace hone::state
