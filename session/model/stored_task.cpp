#include "session/model/stored_task.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <sstream>
#include <vector>

#include "compiler/kernel/canonical.h"

namespace hone {
namespace {

constexpr const char* cold_constants = "cold_constants";
constexpr const char* no_winograd = "no_winograd";
constexpr const char* tf32 = "tf32";
constexpr std::string_view failed_prefix = "failed_";

std::set<std::string> words_of(const StoredTask& task) {
  std::istringstream text(task.conditions);
  return {std::istream_iterator<std::string>(text), std::istream_iterator<std::string>()};
}

}  // namespace

std::string conditions_of(const SpaceOptions& options) {
  std::vector<const char*> words;
  if (options.cold_constants) words.push_back(cold_constants);
  if (options.accuracy == Accuracy::reorders) words.push_back(no_winograd);
  if (options.precision == ProductPrecision::tf32) words.push_back(tf32);
  return fmt::to_string(fmt::join(words, " "));
}

std::string conditions_of(const Model& model, const ModelKernel& kernel) {
  std::string text = conditions_of(space_options(model, kernel, {}));
  for (const std::string& name : kernel.failed_instructions)
    text += fmt::format("{}{}{}", text.empty() ? "" : " ", failed_prefix, name);
  return text;
}

StoredTask stored_task(const Model& model, const ModelTask& task) {
  return {.name = task.name,
          .kernel = task.kernel->text,
          .structure = structure_text(task.kernel->kernel),
          .sizes = task.sizes,
          .target = model.target,
          .conditions = conditions_of(model, *task.kernel)};
}

SpaceOptions space_options(const StoredTask& task) {
  const std::set<std::string> words = words_of(task);
  return {.sizes = {task.sizes.begin(), task.sizes.end()},
          .cold_constants = words.contains(cold_constants),
          .accuracy = words.contains(no_winograd) ? Accuracy::reorders : Accuracy::guarded,
          .precision = words.contains(tf32) ? ProductPrecision::tf32 : ProductPrecision::full};
}

bool lacked_instruction(const StoredTask& task, const ModelKernel& kernel) {
  return std::ranges::any_of(words_of(task), [&](const std::string& word) {
    return word.starts_with(failed_prefix) &&
           !kernel.failed_instructions.contains(word.substr(failed_prefix.size()));
  });
}

}  // namespace hone
