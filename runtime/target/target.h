#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

/// A GPU, as its driver describes it.
struct Gpu {
  /// Of one launch. No symbolic size may be larger either, so that most indices fit in 32 bits.
  static constexpr int64_t most_blocks = INT32_MAX;
  /// Generated code needs nothing newer than these, and drivers compile it for later GPUs. Only
  /// code with `wgmma` differs.
  static constexpr int newest_capability_used = 90;
  static constexpr int newest_ptx_used = 78;
  static constexpr int wgmma_ptx = 80;
  /// Code can declare no more. The host asks for anything larger when it launches.
  static constexpr int64_t most_static_shared_bytes = 48 << 10;

  std::string api;  ///< "cuda", "opencl", "vulkan", "hip" or "metal".
  std::string name;
  int capability = 0;  ///< For CUDA: 86 for sm_86.
  int ptx = 0;         ///< For CUDA, the newest that the driver takes: 85 for PTX 8.5.
  int units = 1;       ///< Multiprocessors, or compute units.
  int warp = 32;
  int block_threads = 256;          ///< The most in one block.
  int64_t shared_bytes = 48 << 10;  ///< Likewise.
  bool has_f64 = true;
  /// It is an sm_90a, with `wgmma` and bulk copies. Code that uses them runs on no other GPU.
  bool has_wgmma = false;
  /// Matrix instructions that gave wrong results on this device. No search space offers them.
  std::vector<std::string> failed_instructions;

  std::string architecture;  ///< For HIP, such as "gfx90a".

  // For Vulkan, where these are optional.
  bool has_i64 = false;
  bool has_8_bit_storage = false;
  bool has_16_bit_storage = false;
  bool has_float_controls = false;  ///< Code can ask it to keep infinities, NaNs and zeros' signs.
  int bindings = 0;                 ///< The most buffers that a launch can bind.
  /// Mesa's llvmpipe ends a thread's loops after 65,535 iterations in all, and says nothing.
  bool cuts_loops = false;

  int64_t shared_limit() const { return std::min(shared_bytes, most_static_shared_bytes); }
  bool operator==(const Gpu&) const = default;
};

/// A device that a plug-in drives, beside a CPU.
struct Accelerator {
  std::string plugin;
  std::string model;  ///< In the plug-in's words.
  bool has_driver = false;

  bool operator==(const Accelerator&) const = default;
};

/// What code generation and speed depend on. Host name, temperature and free memory are no part.
struct Target {
  /// Of a CPU's caches.
  static constexpr int64_t line_bytes = 64;

  std::string triple;                 ///< "x86_64-linux-gnu" or "aarch64-linux-gnu".
  std::string cpu;                    ///< LLVM's name, such as "znver4". It guides, never enables.
  std::vector<std::string> features;  ///< All the ISA that code may use: LLVM's names, sorted.
  int64_t l1_bytes = 0;               ///< Data cache of one core.
  int64_t l2_bytes = 0;
  int64_t l3_bytes = 0;  ///< Shared by the cores; 0 when there is none.
  int threads = 1;
  /// With it, `triple` is the host's, `l2_bytes` is the GPU's, and the other fields are not set.
  std::optional<Gpu> gpu;
  /// What was measured of a CPU for the analytic model, by name. These replace built-in prices.
  std::map<std::string, double> prices;
  /// It runs the kernels that its plug-in supports, and the CPU runs the rest.
  std::optional<Accelerator> accelerator;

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

/// Whether `device` can run what was compiled for `code`. A GPU's kernels may also need `wgmma` or
/// more than static shared memory, and each says so itself.
bool can_run(const Target& device, const Target& code);

}  // namespace hone
