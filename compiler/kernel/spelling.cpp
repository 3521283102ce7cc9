#include "compiler/kernel/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace hone {
namespace {

constexpr auto keywords = std::to_array<std::string_view>(
    {"along", "and", "at", "const", "else", "false", "fn", "for", "if", "inf", "kernel", "let",
     "nan", "not", "or", "return", "then", "true"});

constexpr auto infixes = std::to_array<Infix>({
    {"|", Op::bit_or, Precedence::bit_or},
    {"or", Op::bit_or, Precedence::bit_or},
    {"^", Op::bit_xor, Precedence::bit_xor},
    {"&", Op::bit_and, Precedence::bit_and},
    {"and", Op::bit_and, Precedence::bit_and},
    {"==", Op::equal, Precedence::comparison},
    {"!=", Op::not_equal, Precedence::comparison},
    {"<", Op::less, Precedence::comparison},
    {"<=", Op::less_equal, Precedence::comparison},
    {">", Op::less, Precedence::comparison, true},
    {">=", Op::less_equal, Precedence::comparison, true},
    {"<<", Op::shift_left, Precedence::shift},
    {">>", Op::shift_right, Precedence::shift},
    {"+", Op::add, Precedence::sum},
    {"-", Op::sub, Precedence::sum},
    {"*", Op::mul, Precedence::product},
    {"/", Op::div, Precedence::product},
    {"//", Op::div, Precedence::product},
    {"%", Op::mod, Precedence::product},
});

constexpr auto combiner_names =
    std::to_array<std::string_view>({"sum", "prod", "min", "max", "replace", "reduce"});

}  // namespace

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_part(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}
bool is_keyword(std::string_view word) { return std::ranges::count(keywords, word) != 0; }
bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

bool is_identifier(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_word_part);
}

std::string c_name(std::string_view text) {
  std::string name;
  for (const char c : text) {
    if (is_word_part(c) && c != '_') {
      name += c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

std::string quote(std::string_view text, char mark) {
  std::string quoted(1, mark);
  for (const char c : text) {
    if (c == mark || c == '\\') quoted += '\\';
    quoted += is_control(c) ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return quoted + mark;
}

std::string quote_name(std::string_view name) {
  return is_identifier(name) && !is_keyword(name) ? std::string(name) : quote(name, '`');
}

std::string quote_string(std::string_view text) { return quote(text, '"'); }

const Infix* find_infix(std::string_view spelling) {
  const auto* found = std::ranges::find(infixes, spelling, &Infix::spelling);
  return found == infixes.end() ? nullptr : found;
}

const Infix* find_infix(Op op) {
  const auto* found = std::ranges::find(infixes, op, &Infix::op);
  return found == infixes.end() ? nullptr : found;
}

std::string_view to_string(Combiner combiner) {
  return combiner_names.at(static_cast<size_t>(combiner));
}

std::optional<Combiner> parse_combiner(std::string_view name) {
  const auto* found = std::ranges::find(combiner_names, name);
  if (found == combiner_names.end()) return std::nullopt;
  return static_cast<Combiner>(found - combiner_names.begin());
}

}  // namespace hone
