#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

/// What code generation and speed depend on. Host name, temperature and free memory are no part.
struct Target {
  std::string triple;                 ///< "x86_64-linux-gnu" or "aarch64-linux-gnu".
  std::string cpu;                    ///< LLVM's name, such as "znver4". It guides, never enables.
  std::vector<std::string> features;  ///< All the ISA that code may use: LLVM's names, sorted.
  int64_t l1_bytes = 0;               ///< Data cache of one core.
  int64_t l2_bytes = 0;
  int64_t l3_bytes = 0;  ///< Shared by the cores; 0 when there is none.
  int threads = 1;

  bool operator==(const Target&) const = default;

  bool is_x86() const { return triple.starts_with("x86_64"); }
  bool has(std::string_view feature) const {
    return std::find(features.begin(), features.end(), feature) != features.end();
  }
  int vector_bytes() const {
    if (has("avx512f")) return 64;
    return has("avx2") ? 32 : 16;
  }
  int vector_registers() const { return is_x86() && !has("avx512f") ? 16 : 32; }
};

/// This machine, with as many threads as it has physical cores within affinity and cgroup quota.
Target host_target();

}  // namespace hone
