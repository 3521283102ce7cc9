#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/kernel/kernel.h"

/// How the text language spells names and operators. The printer and the parser share it.
namespace hone {

bool is_digit(char c);
bool is_word_part(char c);
bool is_control(char c);
bool is_keyword(std::string_view word);

/// ASCII letters, digits and underscores, not starting with a digit.
bool is_identifier(std::string_view name);

/// Any text as part of a name in C: each run of other characters becomes an underscore.
std::string c_name(std::string_view text);

/// `text` between two of `mark`, with escapes.
std::string quote(std::string_view text, char mark);

/// Text that scans as the name: in backticks, unless it is an identifier and no keyword.
std::string quote_name(std::string_view name);

/// Text that scans as the string.
std::string quote_string(std::string_view text);

/// How tightly each class of operator binds.
enum class Precedence : uint8_t {
  lowest,
  bit_or,
  bit_xor,
  bit_and,
  comparison,
  shift,
  sum,
  product,
  prefix,
  atom
};

struct Infix {
  std::string_view spelling;
  Op op;
  Precedence precedence;
  bool swaps = false;  ///< `a > b` is `b < a`.
};

const Infix* find_infix(std::string_view spelling);

/// The usual spelling of `op`, or null if it is written as a call.
const Infix* find_infix(Op op);

/// "sum", "prod", "min", "max" and "replace".
std::string_view to_string(Combiner combiner);
std::optional<Combiner> parse_combiner(std::string_view name);

}  // namespace hone
