#pragma once

#include <optional>
#include <string>
#include <vector>

#include "session/problems/source/problem_file.h"

/// A function that reads its arguments as other types than the problem file gives them would be
/// checked on garbage, against garbage. These find that out. Signs may differ, and 16-bit integers
/// may stand for floats.
namespace hone::source {

/// `taken` has what is known of the function's parameters. Throws `InputError`.
void require_types(const std::vector<Argument>& arguments,
                   const std::vector<std::optional<DType>>& taken);

// Code to follow the source, which fails to compile with the same message.

std::string opencl_type_checks(const std::vector<Argument>& arguments);
std::string cuda_type_checks(const std::vector<Argument>& arguments, const std::string& function);

}  // namespace hone::source
