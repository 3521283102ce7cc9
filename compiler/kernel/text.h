#pragma once

#include <string>
#include <string_view>

#include "compiler/kernel/kernel.h"

/// Kernels in the text language, which docs/language.md describes.
namespace hone {

/// Texts may begin with `version N`. One from a later version is refused.
inline constexpr int language_version = 1;

/// One line. A large subexpression that is used twice is printed once, under `let`.
std::string to_text(const Expr& expr);

/// The same with no `let` before it, as it stands on the left of an assignment.
std::string place_text(const Expr& place);

/// The same in parentheses, if a comparison next to it would otherwise take it apart.
std::string extent_text(const Expr& extent);

/// "f32[batch, 768]".
std::string to_text(const TensorType& type);

/// "y[i < n] = x[i]".
std::string to_text(const Stage& stage);

/// Text that `parse_kernel` turns back into an equal kernel. It ends with a line break.
std::string to_text(const Kernel& kernel);

/// Parses one kernel exactly as it is written: nothing is simplified but extents, and no index is
/// proved to be in bounds. Throws `InputError` with `file`, the line, the column and a caret.
Kernel parse_kernel(std::string_view text, std::string_view file = "<kernel>");

}  // namespace hone
