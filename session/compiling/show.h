#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "session/compiling/compile.h"
#include "session/model/kernel_text.h"

namespace hone {

/// "graph", "kernels", "space", "schedule", "loops", "llvm", "asm" and "bytecode".
const std::vector<std::string>& stage_names();

struct ShowRequest {
  std::string stage = "graph";
  std::string kernel;  ///< Empty for every kernel.
  /// For the stage "loops": the pass of lowering to stop after, or "all" for a part after each.
  std::string pass;
  std::filesystem::path schedule;  ///< A file with one to show in place of the kernel's own.
};

struct ShownPart {
  std::string kernel;  ///< Empty for the stages that show the whole program.
  std::string note;
  std::string text;
  std::string pass;  ///< Empty unless the request names one.
  KernelShapes shapes;
  std::vector<SourceNodes> sources;  ///< For each call of the kernel.
};

/// One stage of compiling a model or module, for each kernel that `request` asks for.
/// A module holds no graph, so its bytecode stands in; its listings are made anew from the kernels
/// and schedules that it stores. Throws `InputError`.
std::vector<ShownPart> show(const std::filesystem::path& path, const ShowRequest& request,
                            const CompileOptions& options);

}  // namespace hone
