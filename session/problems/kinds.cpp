#include "session/problems/kinds.h"

#include <algorithm>
#include <string_view>

#include "session/problems/kernel/kernel_problem.h"
#include "session/problems/source/source_problem.h"

namespace hone {
namespace {

struct Kind {
  std::string_view prefix;  ///< Of its problems' text. It is a stored format.
  std::unique_ptr<tuner::Problem> (*read)(const StoredTask& task);
  /// It is called from several threads at once.
  std::string (*build)(const TrialTask& task, const std::string& candidate);
};

template <typename Problem>
std::unique_ptr<tuner::Problem> read(const StoredTask& task) {
  return std::make_unique<Problem>(task);
}

/// A job must not make a runner start a compiler, which no sandbox confines.
std::string refuse_to_build(const TrialTask& /*task*/, const std::string& /*candidate*/) {
  throw InputError("a user's code is built on the machine that has its problem file");
}

/// The first row that matches counts. A kernel's text has no prefix, so its row is the last.
constexpr Kind kinds[] = {
    {source::task_prefix, read<source::SourceProblem>, refuse_to_build},
    {"", read<KernelProblem>, build_kernel_trial},
};

const Kind& kind_of(std::string_view text) {
  return *std::ranges::find_if(kinds,
                               [&](const Kind& kind) { return text.starts_with(kind.prefix); });
}

}  // namespace

std::unique_ptr<tuner::Problem> problem_of(const StoredTask& task) {
  return kind_of(task.kernel).read(task);
}

std::string build_trial(const TrialTask& task, const std::string& candidate) {
  return kind_of(task.kernel).build(task, candidate);
}

}  // namespace hone
