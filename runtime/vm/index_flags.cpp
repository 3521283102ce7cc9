#include "runtime/vm/index_flags.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace hone::vm {
namespace {

constexpr size_t page_flags = 1024;
constexpr size_t page_bytes = page_flags * sizeof(int32_t);

std::optional<size_t> first_raised_in(int32_t* flags, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (std::atomic_ref(flags[i]).load(std::memory_order_relaxed) != 0) return i;
  }
  return std::nullopt;
}

int32_t* flags_in(const gpu::MappedMemory& memory) {
  return reinterpret_cast<int32_t*>(memory.on_host);
}

}  // namespace

gpu::Address IndexFlags::address_for(const std::string& kernel) {
  if (!numbers_.contains(kernel)) {
    if (numbers_.size() == pages_.size() * page_flags) {
      Page page{device_->allocate_mapped(page_bytes)};
      lower(page);
      pages_.push_back(std::move(page));
    }
    pages_.back().kernels.push_back(kernel);
    numbers_.emplace(kernel, numbers_.size());
  }
  const size_t number = numbers_.at(kernel);
  Page& page = pages_[number / page_flags];
  page.is_stale = true;
  return page.memory.address + static_cast<int64_t>(number % page_flags * sizeof(int32_t));
}

bool IndexFlags::shows_a_failure() const {
  return std::ranges::any_of(pages_, [](const Page& page) {
    return page.memory.on_host != nullptr &&
           first_raised_in(flags_in(page.memory), page.kernels.size());
  });
}

std::optional<std::string> IndexFlags::take_failure() {
  std::optional<std::string> kernel;
  for (Page& page : pages_) {
    const std::optional<size_t> raised = first_raised(page);
    if (!raised) continue;
    if (!kernel) kernel = page.kernels[*raised];
    lower(page);
  }
  return kernel;
}

std::optional<size_t> IndexFlags::first_raised(Page& page) {
  if (page.memory.on_host != nullptr)
    return first_raised_in(flags_in(page.memory), page.kernels.size());
  if (!std::exchange(page.is_stale, false)) return std::nullopt;
  std::vector<int32_t> flags(page.kernels.size());
  device_->download(std::as_writable_bytes(std::span(flags)), page.memory.address);
  return first_raised_in(flags.data(), flags.size());
}

void IndexFlags::lower(const Page& page) {
  if (page.memory.on_host != nullptr) {
    std::fill_n(page.memory.on_host, page_bytes, std::byte());
  } else {
    device_->upload(page.memory.address, std::vector<std::byte>(page_bytes));
  }
}

}  // namespace hone::vm
