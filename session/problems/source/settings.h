#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/kernel/expr.h"

/// The parameters of a user's code, and their values.
namespace hone::source {

struct Parameter {
  std::string name;
  std::vector<std::string> values;  ///< As the compiler reads them. Each is one line.
};

/// A value for each parameter, in the parameters' order.
using Setting = std::vector<std::pair<std::string, std::string>>;

/// A line of "NAME=VALUE" for each. It is a stored format.
std::string to_text(const Setting& setting);
/// Throws `InputError`.
Setting parse_setting(std::string_view text);
/// For messages: "TILE=8 UNROLL=2".
std::string in_one_line(const Setting& setting);
/// A line of `#define` for each.
std::string macros_of(const Setting& setting);

/// The values that are integers, which expressions can use.
Bindings integers_of(const Setting& setting);

/// An expression of the Hone language, in which every name is an integer. Throws `InputError`.
Expr parse_formula(std::string_view text, std::string_view place);

}  // namespace hone::source
