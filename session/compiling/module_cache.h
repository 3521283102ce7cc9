#pragma once

#include <filesystem>
#include <vector>

#include "runtime/base/bytes.h"
#include "runtime/base/hash.h"
#include "session/planning/compile_options.h"

namespace hone {

/// Compiles a program for this machine, or loads what an earlier call left in `folder`. That is
/// used only while the program, the options, the database and Hone itself are unchanged. A cache
/// that is damaged or cannot be written costs only time.
Module cached_module(Program program, const CompileOptions& options,
                     const std::filesystem::path& folder);

/// Moves tensors that will seldom be read into a file of that cache, where they take no memory. If
/// it cannot be written, they get a copy in memory.
class StoredTensors {
 public:
  StoredTensors(const std::vector<Tensor*>& tensors, const std::filesystem::path& folder);

  /// Call it before reading them. Throws `Error` if the file is damaged, and removes it.
  void require_intact() const;

 private:
  std::filesystem::path file_;
  Bytes bytes_;
  ContentHash hash_;
};

}  // namespace hone
