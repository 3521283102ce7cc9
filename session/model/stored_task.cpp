#include "session/model/stored_task.h"

#include <fmt/format.h>

#include <vector>

#include "compiler/kernel/canonical.h"

namespace hone {
namespace {

constexpr const char* cold_constants = "cold_constants";
constexpr const char* no_winograd = "no_winograd";

}  // namespace

std::string conditions_of(const SpaceOptions& options) {
  std::vector<const char*> words;
  if (options.cold_constants) words.push_back(cold_constants);
  if (options.accuracy == Accuracy::reorders) words.push_back(no_winograd);
  return fmt::to_string(fmt::join(words, " "));
}

StoredTask stored_task(const Model& model, const ModelTask& task) {
  return {.name = task.name,
          .kernel = task.kernel->text,
          .structure = structure_text(task.kernel->kernel),
          .sizes = task.sizes,
          .target = model.target,
          .conditions = conditions_of(space_options(model, *task.kernel, task.sizes))};
}

SpaceOptions space_options(const StoredTask& task) {
  return {.sizes = {task.sizes.begin(), task.sizes.end()},
          .cold_constants = task.conditions.find(cold_constants) != std::string::npos,
          .accuracy = task.conditions.find(no_winograd) == std::string::npos ? Accuracy::guarded
                                                                             : Accuracy::reorders};
}

}  // namespace hone
