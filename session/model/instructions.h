#pragma once

#include <functional>
#include <set>
#include <string>

#include "session/model/model.h"

/// Which matrix instructions a model's kernels may use. Each kernel notes only what changes its own
/// space, since that becomes part of its tasks' keys.
namespace hone {

/// The element type with as many significant bits, whose tolerance therefore holds.
DType type_as_exact_as(ProductPrecision precision);

std::set<std::string> instructions_of(const Schedule& schedule);

/// Those that the kernel's space offers only at a narrower precision than the full one.
std::set<std::string> narrowing_instructions(const Model& model, const ModelKernel& kernel);

/// If the model's decisions allow tf32, sets it for each kernel that has an instruction for it.
void allow_tf32(Model& model);

/// Takes out of the model's spaces each instruction that `fails`. It asks only about those that a
/// kernel could use, which include any that takes the place of a failed one.
void bar_instructions(Model& model, const std::function<bool(const std::string&)>& fails);

}  // namespace hone
