#pragma once

#include <string>
#include <string_view>

/// Text for people, alike on the terminal and in the report.
namespace hone {

/// Valid UTF-8 that cannot steer a terminal. A question mark replaces each stray byte, and each
/// byte of a control character or of one that breaks a line or changes the direction of writing.
std::string printable(std::string_view text);

/// At least three significant digits, with no exponent: "0.0123", "1.20", "1234".
std::string figure(double value);

}  // namespace hone
