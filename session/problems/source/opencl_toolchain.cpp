#include <fmt/format.h>

#include "session/problems/source/includes.h"
#include "session/problems/source/toolchain.h"
#include "session/problems/source/type_checks.h"

namespace hone::source {
namespace {

/// The device's driver compiles, perhaps on another machine, so the text must hold all it needs.
class OpenClToolchain final : public Toolchain {
 public:
  OpenClToolchain(const ProblemFile& problem, const Entry& entry)
      : problem_(problem), entry_(entry) {}

  std::string identity() const override { return ""; }

  void compile(const Call& call, vm::Executable& executable,
               const std::stop_token& /*stop*/) const override {
    vm::GpuCode& code = executable.kernels[0].gpu.value();
    code.code = whole_text(problem_, entry_.source, call.setting);
    if (call.checks_types) code.code += opencl_type_checks(problem_.arguments);
    std::vector<std::string> flags = problem_.flags_for(call.setting);
    std::erase_if(flags, [](const std::string& flag) { return flag.starts_with("-I"); });
    code.flags = fmt::format("-w {}", fmt::join(flags, " "));
    code.launches[0].function = entry_.function;
  }

 private:
  const ProblemFile& problem_;
  const Entry& entry_;
};

}  // namespace

std::unique_ptr<Toolchain> opencl_toolchain(const ProblemFile& problem, const Entry& entry) {
  return std::make_unique<OpenClToolchain>(problem, entry);
}

}  // namespace hone::source
