#include "runtime/base/huge_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>

namespace hone {
namespace {

bool system_gives_huge_pages() {
  std::ifstream file("/sys/kernel/mm/transparent_hugepage/enabled");
  std::string modes;
  return std::getline(file, modes) && modes.find("[never]") == std::string::npos;
}

bool is_file_on_small_pages(const Bytes& bytes) {
  const auto address = reinterpret_cast<uintptr_t>(bytes.data.get());
  std::ifstream mappings("/proc/self/smaps");
  bool is_found = false;
  size_t huge_kib = 0;
  for (std::string line; std::getline(mappings, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    uint64_t inode = 0;
    size_t kib = 0;
    if (std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %*s %*s %*s %" SCNu64, &begin, &end,
                    &inode) == 3) {
      if (is_found) break;
      is_found = inode != 0 && begin == address && end - begin >= bytes.size;
    } else if (is_found && (std::sscanf(line.c_str(), "FilePmdMapped: %zu", &kib) == 1 ||
                            std::sscanf(line.c_str(), "ShmemPmdMapped: %zu", &kib) == 1)) {
      huge_kib += kib;
    }
  }
  return is_found && huge_kib * 1024 < bytes.size / 2;
}

/// Both are multiples of `huge_page`.
bool replace_with_copy(std::byte* start, size_t size) {
  const size_t mapped = size + huge_page;
  void* area = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) return false;
  const size_t before = -reinterpret_cast<uintptr_t>(area) % huge_page;
  std::byte* copy = static_cast<std::byte*>(area) + before;
  if (before > 0) munmap(area, before);
  munmap(copy + size, huge_page - before);
  bool is_moved = madvise(copy, size, MADV_HUGEPAGE) == 0;
  if (is_moved) {
    std::memcpy(copy, start, size);
    is_moved = mprotect(copy, size, PROT_READ) == 0 &&
               mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED;
  }
  if (!is_moved) munmap(copy, size);
  return is_moved;
}

}  // namespace

void advise_huge_pages(const Bytes& mapped) {
  if (mapped.size >= huge_page) madvise(mapped.data.get(), mapped.size, MADV_HUGEPAGE);
}

void move_to_huge_pages(const Bytes& bytes) {
  constexpr size_t step = 8 * huge_page;
  if (bytes.size < 2 * huge_page || !system_gives_huge_pages() || !is_file_on_small_pages(bytes))
    return;
  size_t done = -reinterpret_cast<uintptr_t>(bytes.data.get()) % huge_page;
  while (bytes.size - done >= huge_page) {
    const size_t size = std::min(step, (bytes.size - done) / huge_page * huge_page);
    if (!replace_with_copy(bytes.data.get() + done, size)) return;
    done += size;
  }
}

}  // namespace hone
