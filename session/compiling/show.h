#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "session/compiling/compile.h"

namespace hone {

/// "graph", "kernels", "space", "schedule", "loops", "llvm", "asm" and "bytecode".
const std::vector<std::string>& stage_names();

struct ShownPart {
  std::string kernel;  ///< Empty for the stages that show the whole program.
  std::string note;
  std::string text;
};

/// One stage of compiling a model or module, for each kernel or only for the one named `kernel`.
/// A module holds no graph, so its bytecode stands in; its listings are made anew from the kernels
/// and schedules that it stores. Throws `InputError`.
std::vector<ShownPart> show(const std::filesystem::path& path, const std::string& stage,
                            const std::string& kernel, const CompileOptions& options);

}  // namespace hone
