#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/loops/loop_ir.h"

/// The loop IR for a GPU, which both emitters only translate. Within it:
///
/// - indices and counters are `i32` wherever they fit;
/// - reads have no guards and writes no masks, and there is no `Prefetch`, `FailIf` or `gather`;
/// - vectors are only read, shuffled and written, and are aligned to their size;
/// - a buffer holds `bool` as `u8`;
/// - unless the device lacks `f64`, the only float function is `sqrt`.
namespace hone::gpu {

/// The most that one instruction of a thread loads or stores.
inline constexpr int64_t widest_vector_bytes = 16;

struct Storage {
  std::string name;
  DType dtype;
  Expr elements;
};

/// How many elements to declare for shared storage: whole vectors, since a guarded read may take
/// the first one instead.
inline int64_t shared_elements(const Storage& storage) {
  const int64_t lanes = widest_vector_bytes / byte_size(storage.dtype);
  return (storage.elements->integer + lanes - 1) / lanes * lanes;
}

/// What each thread of one launch does.
struct GridCode {
  Expr block;   ///< The variable that holds the block's number,
  Expr thread;  ///< and the thread's within it.
  Expr blocks;
  int64_t threads = 1;
  std::vector<Storage> shared;
  Body body;

  /// The buffers that it uses, by number, and whether it writes each.
  struct Parameter {
    size_t buffer;
    bool is_written;
  };
  std::vector<Parameter> parameters;
};

struct Program {
  std::vector<std::string> sizes;
  /// The arguments, then scratch, then the flag of a kernel that checks indices.
  std::vector<Storage> buffers;
  size_t arguments = 0;
  bool checks_indices = false;
  std::vector<GridCode> launches;
  std::optional<Kernel> prepare;  ///< What is computed from constants alone.
};

/// The name of the buffer that is set to 1 when an index is out of range.
inline constexpr const char* failure_flag = "failed.";

/// The name of a launch's function.
inline std::string entry_name(const std::string& symbol, size_t launch) {
  return symbol + "_" + std::to_string(launch);
}

}  // namespace hone::gpu
