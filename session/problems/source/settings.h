#pragma once

#include <optional>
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

/// The header that users build with. It gives way to macros that are defined already.
std::string header_of(const Setting& setting);
/// Nothing unless `text` is such a header, or empty.
std::optional<Setting> parse_header(const std::string& text);

/// The macros of a trial, by name. Each parameter stands for a second macro that has its value.
Setting macros_for_trial(const Setting& setting);
/// It follows the user's code, and fails to compile if that has given a parameter another value.
std::string check_of_macros(const Setting& setting);

/// The values that are integers, which expressions can use.
Bindings integers_of(const Setting& setting);

/// An expression of the Hone language, in which every name is an integer. Throws `InputError`.
Expr parse_formula(std::string_view text, std::string_view place);

}  // namespace hone::source
