#include "runners/trial/fenced_tensor.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "runtime/base/bytes.h"
#include "runtime/base/out_of_memory.h"

namespace hone {
namespace {

constexpr std::byte pattern{0xff};
constexpr size_t guard_bytes = size_t{1} << 20;
constexpr size_t widest_gap = 4096;

size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

/// Places the elements as near the end of `pages` as their alignment allows. Large tensors get
/// whole huge pages, as they do in a model's arena.
Tensor allocate(DType dtype, const std::vector<int64_t>& shape, std::span<std::byte>& pages) {
  auto size = static_cast<size_t>(byte_size(dtype));
  for (const int64_t extent : shape) size *= static_cast<size_t>(extent);
  const size_t unit = size >= huge_page / 4 ? huge_page : static_cast<size_t>(getpagesize());
  const size_t usable = round_up(size, unit);
  const size_t mapped = usable + unit + 2 * guard_bytes;

  void* start = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw OutOfMemory(size);
  const std::shared_ptr<void> mapping(start, [mapped](void* first) { munmap(first, mapped); });
  const auto address = reinterpret_cast<uintptr_t>(start);
  pages = {static_cast<std::byte*>(start) + (round_up(address + guard_bytes, unit) - address),
           usable};
  if (mprotect(pages.data(), usable, PROT_READ | PROT_WRITE) != 0) throw OutOfMemory(size);
  if (unit == huge_page) madvise(pages.data(), usable, MADV_HUGEPAGE);
  return {dtype, shape, {mapping, pages.last(round_up(size, buffer_alignment)).data()}};
}

}  // namespace

FencedTensor::FencedTensor(DType dtype, const std::vector<int64_t>& shape)
    : tensor_(allocate(dtype, shape, pages_)) {
  for (const auto gap : {gap_before(), gap_after()}) std::fill(gap.begin(), gap.end(), pattern);
}

void FencedTensor::make_read_only() const { mprotect(pages_.data(), pages_.size(), PROT_READ); }

void FencedTensor::guard_end(bool faults) const {
  std::byte* page = std::to_address(pages_.end());
  const int access = faults ? PROT_NONE : PROT_READ | PROT_WRITE;
  if (mprotect(page, getpagesize(), access) != 0) throw OutOfMemory(getpagesize());
  if (!faults) *page = pattern;  // A page that was never touched is as slow.
}

bool FencedTensor::fences_stand() const {
  const auto stands = [](std::span<std::byte> gap) {
    return std::all_of(gap.begin(), gap.end(), [](std::byte byte) { return byte == pattern; });
  };
  return stands(gap_before()) && stands(gap_after());
}

std::span<std::byte> FencedTensor::gap_before() const {
  const std::span<std::byte> gap(pages_.data(), tensor_.bytes().data());
  return gap.last(std::min(gap.size(), widest_gap));
}

std::span<std::byte> FencedTensor::gap_after() const {
  return {std::to_address(tensor_.bytes().end()), std::to_address(pages_.end())};
}

}  // namespace hone
