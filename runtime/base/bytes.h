#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace hone {

/// On x86-64, and on AArch64 with 4 KiB pages.
inline constexpr size_t huge_page = size_t{2} << 20;

/// A run of bytes that starts at a multiple of `buffer_alignment`. Copies share it.
struct Bytes {
  std::shared_ptr<std::byte> data;
  size_t size = 0;

  std::string_view view() const { return {reinterpret_cast<const char*>(data.get()), size}; }
};

/// Zeroed pages, which cost nothing until touched and go back to the system when freed. Large runs
/// use transparent huge pages where the kernel allows. Throws `Error` when memory runs out.
Bytes allocate_pages(size_t size);

Bytes copy_bytes(std::string_view bytes);

}  // namespace hone
