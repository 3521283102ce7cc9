#include "runtime/base/bytes.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "runtime/base/out_of_memory.h"

namespace hone {
namespace {}  // namespace

Bytes allocate_pages(size_t size) {
  // A huge page that is less than a quarter full would be mostly waste.
  const size_t huge_bytes = (size + huge_page * 3 / 4) / huge_page * huge_page;
  const bool huge = huge_bytes > 0;
  const size_t used = std::max({size, huge_bytes, size_t{1}});
  const size_t mapped = huge ? used + huge_page : used;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw OutOfMemory(size);
  auto* data = static_cast<std::byte*>(start);
  if (huge) {
    data += -reinterpret_cast<uintptr_t>(start) % huge_page;
    madvise(data, huge_bytes, MADV_HUGEPAGE);  // Only advice: small pages work too.
  }
  return {{data, [start, mapped](std::byte*) { munmap(start, mapped); }}, size};
}

Bytes copy_bytes(std::string_view bytes) {
  Bytes copy = allocate_pages(bytes.size());
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(copy.data.get()));
  return copy;
}

}  // namespace hone
