#include "compiler/loops/lower/join_parts.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/loops/edit_loops.h"
#include "compiler/loops/layout.h"

namespace hone {
namespace {

class Joiner {
 public:
  explicit Joiner(const Kernel& kernel) : kernel_(kernel), prepare_{kernel.name + "_prepare"} {
    for (const Input& input : kernel.inputs) names_.reserve(input.name);
    for (const std::string& output : kernel.outputs) names_.reserve(output);
  }

  void add(LoweredPart part) {
    const Renaming names = own_names(part);
    if (part.lowered.prepare) add_prepare(rename_tensors(*part.lowered.prepare, names));
    if (!part.runs_if) flag_ = names.at(part.kernel.outputs[0]);
    for (Buffer& buffer : part.lowered.loops.buffers) {
      rename(buffer.name, names);
      if (buffer.name == flag_) buffer.scope = Buffer::Scope::scratch;
      (buffer.is_argument() ? arguments_ : scratch_).push_back(buffer);
    }
    for (Phase& phase : part.lowered.loops.phases) {
      rename_buffers(phase.body, names);
      if (phase.block) {
        for (Buffer& buffer : phase.block->shared) rename(buffer.name, names);
        for (TensorMap& map : phase.block->tensor_maps) rename(map.buffer, names);
      }
      if (part.runs_if) phase.runs_if = FlagTest{flag_, *part.runs_if};
      phases_.push_back(std::move(phase));
    }
  }

  LoweredKernel finish() && {
    LoweredKernel joined{{.sizes = sizes_of(kernel_), .phases = std::move(phases_)}};
    const auto take = [&](const std::string& name) {
      const auto found = std::ranges::find(arguments_, name, &Buffer::name);
      if (found != arguments_.end()) joined.loops.buffers.push_back(*found);
    };
    for (const Input& input : kernel_.inputs) take(input.name);
    std::ranges::for_each(prepare_.outputs, take);
    std::ranges::for_each(kernel_.outputs, take);
    std::ranges::copy(scratch_, std::back_inserter(joined.loops.buffers));
    if (!prepare_.outputs.empty()) joined.prepare = std::move(prepare_);
    return joined;
  }

 private:
  /// What to call the part's tensors that are not the whole kernel's inputs or outputs.
  Renaming own_names(const LoweredPart& part) {
    Renaming renaming;
    const auto claim = [&](const std::string& name) {
      const bool is_common =
          part.kernel.find_input(name) != nullptr || (part.runs_if && kernel_.is_output(name));
      if (!is_common && !renaming.contains(name)) renaming[name] = names_.fresh(name);
    };
    for (const Buffer& buffer : part.lowered.loops.buffers) claim(buffer.name);
    for (const Phase& phase : part.lowered.loops.phases) {
      if (!phase.block) continue;
      for (const Buffer& buffer : phase.block->shared) claim(buffer.name);
    }
    if (part.lowered.prepare) {
      for (const Stage& stage : part.lowered.prepare->stages) claim(stage.name);
    }
    return renaming;
  }

  void add_prepare(const Kernel& prepare) {
    for (const Input& input : prepare.inputs) {
      if (prepare_.find_input(input.name) == nullptr)
        prepare_.inputs.push_back({input.name, kernel_.type_of(input.name)});
    }
    for (const Stage& stage : prepare.stages)
      prepare_.stages.push_back(with_shapes_of(kernel_, prepare, stage));
    std::ranges::copy(prepare.outputs, std::back_inserter(prepare_.outputs));
  }

  const Kernel& kernel_;
  NameSupply names_;
  std::string flag_;
  std::vector<Buffer> arguments_;  ///< Once for each part that has them.
  std::vector<Buffer> scratch_;
  std::vector<Phase> phases_;
  Kernel prepare_;
};

}  // namespace

Stage with_shapes_of(const Kernel& whole, const Kernel& part, const Stage& stage) {
  const auto reindexed = [&](const Expr& node) {
    const Input* input = node->op == Op::load ? part.find_input(node->name) : nullptr;
    if (input == nullptr || input->type == whole.type_of(input->name)) return node;
    const Expr flat = dense_layout(input->type.shape).flat_index(node->args);
    const Layout original = dense_layout(whole.type_of(input->name).shape);
    std::vector<Expr> indices;
    for (size_t d = 0; d < original.shape.size(); ++d)
      indices.push_back(flat / original.strides[d] % original.shape[d]);
    return load(node->name, node->dtype, indices);
  };
  return stage.with_expressions([&](const Expr& expr) { return rewrite(expr, reindexed); });
}

LoweredKernel join_parts(const Kernel& kernel, std::vector<LoweredPart> parts) {
  Joiner joiner(kernel);
  for (LoweredPart& part : parts) joiner.add(std::move(part));
  return std::move(joiner).finish();
}

}  // namespace hone
