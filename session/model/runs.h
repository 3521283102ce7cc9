#pragma once

#include <vector>

#include "rpc/generation.h"
#include "rpc/timed_kernel.h"
#include "session/model/model.h"

namespace hone {

/// One call of a model.
struct ModelRun {
  Dimensions sizes;                ///< For each of the model's dimensions.
  std::vector<KernelCalls> calls;  ///< What it was seen to call on a sample, if it was watched.
  rpc::Generation generation;      ///< If there is one, the call is a decoder's in a session.
  int64_t repeats = 1;             ///< How many such calls the whole generation makes.
};

/// The distinct tasks of these runs. A kernel whose sizes depend on data has those that a run was
/// seen to call. One that cannot run is left out, since it may lie in a branch that is not taken.
std::vector<ModelTask> tasks_of(const Model& model, const std::vector<ModelRun>& runs);

}  // namespace hone
