#include "runners/timed_generation.h"

#include <algorithm>

#include "runners/trial/inputs.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

int64_t capacity_for(const rpc::Generation& work) {
  const auto [least, most] = std::minmax({work.past, work.prompt, work.new_tokens});
  if (least < 0 || most > INT32_MAX || work.past + work.prompt == 0)
    throw InputError("a generation needs a prompt, and counts from 0 to {}", INT32_MAX);
  return work.past + work.prompt + work.new_tokens;
}

}  // namespace

TimedGeneration::TimedGeneration(Executor& executor, const Module& module,
                                 const rpc::Generation& work)
    : work_(work), generator_(executor, module, capacity_for(work)) {}

Tensor TimedGeneration::tokens(int64_t count) const {
  const Tensor made(DType::i64, {generator_.least_batch(), count});
  fill_uniform(made, 0, 1, 0);
  return made;
}

Milliseconds TimedGeneration::operator()() {
  Session& session = generator_.session();
  if (session.has_only_caches() && session.length() >= work_.past) {
    session.truncate(work_.past);
  } else {
    session.reset();
    if (work_.past > 0) generator_.take_in(tokens(work_.past));
  }
  const Tensor prompt = tokens(work_.prompt);
  const auto start = std::chrono::steady_clock::now();
  if (work_.prompt > 0) generator_.take_in(prompt);
  for (int64_t i = 0; i < work_.new_tokens; ++i) generator_.step();
  return std::chrono::steady_clock::now() - start;
}

}  // namespace hone
