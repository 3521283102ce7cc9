#include "compiler/module/trial_module.h"

#include <map>
#include <mutex>
#include <utility>

#include "compiler/kernel/text.h"
#include "compiler/module/kernel_function.h"
#include "runtime/target/json.h"
#include "runtime/vm/module_file.h"

namespace hone {
namespace {

/// Many schedules of a task pack its constants alike, so most trials find their preparation here.
class PreparationCache {
 public:
  CompiledKernel get(const Kernel& prepare, const Target& target) {
    std::string key = to_json(target) + to_text(prepare);
    std::unique_lock lock(mutex_);
    if (const auto found = compiled_.find(key); found != compiled_.end()) return found->second;
    lock.unlock();
    CompiledKernel compiled = compile_preparation(prepare, target, symbol_of("prepare"));
    lock.lock();
    if (compiled_.size() == capacity) compiled_.clear();
    compiled_.emplace(std::move(key), compiled);
    return compiled;
  }

 private:
  static constexpr size_t capacity = 256;

  std::mutex mutex_;
  std::map<std::string, CompiledKernel> compiled_;
};

}  // namespace

std::string build_trial_module(const Kernel& kernel, const Schedule& schedule, const Target& target,
                               const Dimensions& sizes) {
  vm::Executable executable{.target = target};
  CompiledKernel compiled = compile_kernel(kernel, schedule, target, symbol_of("main"));
  add_kernel_function(executable, "main", kernel, compiled, sizes);
  std::vector<std::string> objects{std::move(compiled.object)};
  if (compiled.prepare) {
    static PreparationCache cache;
    CompiledKernel preparation = cache.get(*compiled.prepare, target);
    add_kernel_function(executable, "prepare", *compiled.prepare, preparation);
    objects.push_back(std::move(preparation.object));
  }
  executable.image = backend_for(target).link(objects);
  return std::string(vm::write_module(std::move(executable)).view());
}

}  // namespace hone
