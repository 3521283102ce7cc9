#pragma once

#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "database/models.h"
#include "runtime/base/source_node.h"

/// What tells people which part of their model a kernel is.
namespace hone {

/// `calls` has the source nodes of each call. The text is printable, and stays short however many
/// layers share the kernel: names that differ in one number become "layer.{0..11}/MatMul".
SourceText describe_sources(const std::vector<SourceNodes>& calls);

/// The types of a kernel's tensors, such as "f32[128, 768]".
struct KernelShapes {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  bool operator==(const KernelShapes&) const = default;
};

/// A symbolic size that `sizes` lacks keeps its name.
KernelShapes shapes_of(const Kernel& kernel, const Bindings& sizes);

/// "f32[5, 24], f32[24, 19], 2 x f32[19] -> f32[5, 19]".
std::string to_text(const KernelShapes& shapes);

}  // namespace hone
