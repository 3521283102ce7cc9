#include "integrations/onnxruntime/part_modules.h"

#include "compiler/frontend/onnx/import_model.h"
#include "integrations/onnxruntime/read_graph.h"

namespace hone::ort {

PartModules::PartModules(onnx::Part part, const CompileOptions& options,
                         std::filesystem::path cache)
    : options_(options),
      cache_(std::move(cache)),
      usual_(cached_module(std::move(part.program), options_, cache_)),
      model_(std::move(part.model)),
      weights_(weights_of(model_.graph), cache_) {}

PartModules::Dimensions PartModules::contradicted_by(const std::vector<Tensor>& inputs) const {
  Dimensions contradicted;
  std::map<std::string, std::map<int64_t, Dimensions>> by_name_and_extent;
  for (size_t i = 0; i < model_.graph.inputs.size(); ++i) {
    const auto& declared = std::get<onnx::InputType>(model_.graph.inputs[i].type).shape;
    const std::vector<int64_t>& shape = inputs.at(i).shape();
    if (shape.size() != declared.size()) return {};
    for (size_t d = 0; d < shape.size(); ++d) {
      if (const auto* name = std::get_if<std::string>(&declared[d])) {
        by_name_and_extent[*name][shape[d]].emplace(i, d);
      } else if (std::get<int64_t>(declared[d]) != shape[d]) {
        contradicted.emplace(i, d);
      }
    }
  }
  for (auto& [name, by_extent] : by_name_and_extent) {
    by_extent.erase(by_extent.rbegin()->first);  // The longest keep the name.
    for (auto& [extent, dimensions] : by_extent) contradicted.merge(dimensions);
  }
  return contradicted;
}

std::optional<Module> PartModules::loosened_for(const std::vector<Tensor>& inputs) {
  const Dimensions contradicted = contradicted_by(inputs);
  if (contradicted.empty()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  if (!loosened_.contains(contradicted)) {
    weights_.require_intact();
    onnx::Model model = model_;
    for (const auto& [i, d] : contradicted)
      std::get<onnx::InputType>(model.graph.inputs[i].type).shape[d] = "";
    loosened_.emplace(contradicted,
                      cached_module(onnx::import_model(std::move(model)), options_, cache_));
  }
  return loosened_.at(contradicted);
}

}  // namespace hone::ort
