#include "session/instructions/findings.h"

#include "compiler/backends/compile_kernel.h"
#include "runtime/base/error.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"
#include "runtime/base/json.h"
#include "runtime/base/user_folders.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

/// A GPU's description has its model, and the newest PTX that its driver takes. Threads and prices
/// do not bear on whether an instruction works, nor do the instructions that have failed.
std::filesystem::path file_for(Target target) {
  const Backend& backend = backend_for(target);
  std::set<std::string> checked;
  for (const InstructionProbe& probe : backend.instruction_probes(target))
    checked.insert(probe.instruction);
  target = backend.with_failed(std::move(target), checked);
  if (target.gpu) target.gpu->failed_instructions.clear();
  target.threads = 1;
  target.prices.clear();
  const ContentHash key = content_hash(fmt::format("{} {}", to_json(target), generator_version));
  return user_data_folder() / "instructions" / (abbreviated(to_string(key)) + ".json");
}

}  // namespace

Findings Findings::recall(const Target& target) try {
  const std::filesystem::path file = file_for(target);
  return {file, parse_json(read_file(file, limits::small_file_bytes)).at("problems")};
} catch (const InputError&) {
  return {};
} catch (const nlohmann::json::exception&) {
  return {};
}

void Findings::remember(const Target& target, const std::string& instruction,
                        const std::string& problem) {
  std::map<std::string, std::string> problems = recall(target).problems;
  problems[instruction] = problem;
  const nlohmann::json json{{"device", describe(target)}, {"problems", problems}};
  const std::filesystem::path file = file_for(target);
  std::error_code reported_on_writing;
  create_directories(file.parent_path(), reported_on_writing);
  write_file(file, json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace hone
