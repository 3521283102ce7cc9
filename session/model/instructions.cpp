#include "session/model/instructions.h"

#include <algorithm>
#include <utility>

#include "compiler/backends/backend.h"
#include "session/model/likely_sizes.h"

namespace hone {
namespace {

Target with_failed(const Target& target, const std::set<std::string>& failed) {
  return backend_for(target).with_failed(target, failed);
}

/// What the kernel's space offers if only the `failed` instructions are missing.
std::set<std::string> offered(const Model& model, const ModelKernel& kernel,
                              ProductPrecision precision,
                              const std::set<std::string>& failed = {}) {
  const auto reduces = [](const Stage& stage) { return stage.kind == Stage::Kind::reduce; };
  if (std::ranges::none_of(kernel.kernel.stages, reduces)) return {};
  const Space space(kernel.kernel, with_failed(model.target, failed),
                    {.sizes = likely_sizes(model, kernel, {}),
                     .accuracy = Accuracy::reorders,
                     .precision = precision});
  // All the schedules of a family name the same ones.
  std::set<std::string> names;
  for (size_t family = 0; family < space.families().size(); ++family) {
    const Selection first(space.families()[family].choices.size());
    names.merge(instructions_of(space.schedule_at({family, first})));
  }
  return names;
}

}  // namespace

DType type_as_exact_as(ProductPrecision precision) {
  return precision == ProductPrecision::tf32 ? DType::f16 : DType::f64;
}

std::set<std::string> instructions_of(const Schedule& schedule) {
  std::set<std::string> names;
  for (const StageSchedule& stage : schedule.stages) {
    if (!stage.instruction.empty()) names.insert(stage.instruction);
  }
  return names;
}

std::set<std::string> narrowing_instructions(const Model& model, const ModelKernel& kernel) {
  std::set<std::string> names = offered(model, kernel, ProductPrecision::tf32);
  if (names.empty()) return names;
  for (const std::string& name : offered(model, kernel, ProductPrecision::full)) names.erase(name);
  return names;
}

void allow_tf32(Model& model) {
  if (model.decisions.precision != AllowedPrecision::tf32) return;
  for (ModelKernel& kernel : model.kernels) {
    if (!narrowing_instructions(model, kernel).empty()) kernel.precision = ProductPrecision::tf32;
  }
}

void bar_instructions(Model& model, const std::function<bool(const std::string&)>& fails) {
  const std::vector<std::string>& known = model.target.gpu.value().failed_instructions;
  std::set<std::string> all(known.begin(), known.end());
  for (ModelKernel& kernel : model.kernels) {
    std::set<std::string>& failed = kernel.failed_instructions;
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (const std::string& name : offered(model, kernel, kernel.precision, failed)) {
        if (all.contains(name) || fails(name)) has_changed |= failed.insert(name).second;
      }
    }
    all.insert(failed.begin(), failed.end());
  }
  model.target = with_failed(model.target, all);
}

}  // namespace hone
