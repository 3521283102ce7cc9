#pragma once

#include <optional>
#include <vector>

#include "rpc/trial.h"
#include "runtime/vm/module.h"
#include "session/problems/source/problem_file.h"

/// A problem's tensors at some sizes. These throw `InputError`.
namespace hone::source {

TrialTensor describe(const Argument& argument, const Dimensions& sizes);

/// One of the argument's files, which must have its type.
Tensor read_tensor(const Argument& argument, const std::filesystem::path& file,
                   const Dimensions& sizes);

/// For each argument that is read, its file's elements or else random ones.
std::vector<Tensor> make_inputs(const ProblemFile& problem, const Dimensions& sizes);

}  // namespace hone::source
