#include "compiler/kernel/syntax/tokens.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "compiler/kernel/spelling.h"
#include "compiler/kernel/text.h"
#include "runtime/base/file.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

constexpr auto long_symbols =
    std::to_array<std::string_view>({"->", "==", "!=", "<=", ">=", "<<", ">>", "//"});
constexpr std::string_view short_symbols = "()[]{}<>=+-*/%&|^~,:;.";

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

size_t skip_blanks(std::string_view text, size_t offset) {
  while (true) {
    offset = std::min(text.find_first_not_of(" \t\r\n", offset), text.size());
    if (!text.substr(offset).starts_with('#')) return offset;
    offset = text.find_first_of("\r\n", offset);
  }
}

const char* advice_on(char stray) {
  if (stray == '@') return "write matmul(a, b)";
  if (stray == '\'') return "text goes in double quotes";
  if (stray == '!') return "write not";
  if (stray == '?') return "write select(condition, a, b)";
  if (static_cast<unsigned char>(stray) >= 0x80)
    return "outside comments, quotes and backticks, use ASCII";
  return "comments start with #";
}

/// Takes letters too, so that `2x` is one bad number rather than a number and a name.
size_t number_length(std::string_view text) {
  size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool signs_exponent = (c == '+' || c == '-') && !text.starts_with("0x") &&
                                (text[length - 1] == 'e' || text[length - 1] == 'E');
    if (!is_word_part(c) && c != '.' && !signs_exponent) break;
  }
  return length;
}

/// The line around `offset`, cut short if it is long, and under it a caret.
std::string excerpt(std::string_view text, size_t line_start, size_t offset) {
  constexpr size_t reach = 100;
  size_t first = offset - line_start > reach ? offset - reach : line_start;
  size_t last = std::min({text.find_first_of("\r\n", offset), text.size(), offset + reach});
  while (first < offset && continues_character(text[first])) ++first;
  while (last > offset && last < text.size() && continues_character(text[last])) --last;
  std::string line;
  std::string margin;
  for (size_t i = first; i < last; ++i) {
    line += is_control(text[i]) && text[i] != '\t' ? '?' : text[i];
    if (i < offset && !continues_character(text[i])) margin += text[i] == '\t' ? '\t' : ' ';
  }
  return fmt::format("  {}\n  {}^", line, margin);
}

}  // namespace

Tokens::Tokens(std::string_view text, std::string_view file) : text_(text), file_(file) {
  if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff")) {
    throw InputError("{} is UTF-16 text; save it as UTF-8", file);
  }
  text_ = without_byte_order_mark(text_);
  size_t offset = 0;
  size_t line = 1;
  do {
    const std::string_view blanks = text_.substr(offset, skip_blanks(text_, offset) - offset);
    offset += blanks.size();
    line += std::ranges::count(blanks, '\n');
    Token& token = tokens_.emplace_back(scan(offset));
    token.starts_line = blanks.find_first_of("\r\n") != std::string_view::npos;
    token.line = line;
    // Now, since a later version may have tokens that this one does not know.
    if (tokens_.size() == 2) check_version();
  } while (tokens_.back().kind != Token::Kind::end);
}

void Tokens::check_version() {
  const Token& number = tokens_[1];
  if (tokens_[0].text != "version" || number.kind != Token::Kind::number) return;
  if (number.text != std::to_string(language_version)) {
    fail(number, fmt::format("this Hone reads version {} of the language; upgrade it to read {}",
                             language_version, number.text));
  }
  position_ = 2;
}

Token Tokens::scan(size_t& offset) const {
  const size_t start = offset;
  const std::string_view rest = text_.substr(start);
  const auto take = [&](Token::Kind kind, size_t length) {
    offset += length;
    return Token{kind, std::string(rest.substr(0, length)), start};
  };
  const auto length_while = [&](bool (*holds)(char)) {
    return static_cast<size_t>(std::ranges::find_if_not(rest, holds) - rest.begin());
  };
  if (rest.empty()) return take(Token::Kind::end, 0);
  if (rest[0] == '`') return {Token::Kind::name, scan_quoted(offset), start};
  if (rest[0] == '"') return {Token::Kind::string, scan_quoted(offset), start};

  // In `pair.0.1`, the dots pick members; in `x * .5`, the dot starts a number.
  const char before = start == 0 ? ' ' : text_[start - 1];
  const bool follows_value = is_word_part(before) || before == ')' || before == '`';
  if (is_digit(rest[0]) && before == '.') return take(Token::Kind::number, length_while(is_digit));
  if (is_digit(rest[0]) ||
      (rest[0] == '.' && !follows_value && rest.size() > 1 && is_digit(rest[1]))) {
    return take(Token::Kind::number, number_length(rest));
  }
  if (const size_t length = length_while(is_word_part); length > 0) {
    return take(is_keyword(rest.substr(0, length)) ? Token::Kind::keyword : Token::Kind::name,
                length);
  }
  if (std::ranges::count(long_symbols, rest.substr(0, 2)) != 0) return take(Token::Kind::symbol, 2);
  if (short_symbols.find(rest[0]) != std::string_view::npos) return take(Token::Kind::symbol, 1);
  fail({.offset = start},
       fmt::format("this character has no meaning here; {}", advice_on(rest[0])));
}

std::string Tokens::scan_quoted(size_t& offset) const {
  const Token opening{.offset = offset};
  const char mark = text_[offset++];
  std::string content;
  while (offset < text_.size() && text_[offset] != '\n') {
    const char c = text_[offset++];
    if (c == mark) return content;
    if (c != '\\') {
      content += c;
      continue;
    }
    const std::string_view escape = text_.substr(offset, 3);
    unsigned char byte = 0;
    if (escape.starts_with(mark) || escape.starts_with('\\')) {
      content += text_[offset++];
    } else if (escape.size() == 3 && escape[0] == 'x' &&
               std::from_chars(&escape[1], &escape[1] + 2, byte, 16).ptr == &escape[1] + 2) {
      content += static_cast<char>(byte);
      offset += 3;
    } else {
      fail({.offset = offset - 1}, fmt::format(R"(the escapes are \\, \{} and \xNN)", mark));
    }
  }
  fail(opening, fmt::format("this {} is not closed on its line", mark));
}

const Token& Tokens::peek(size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

const Token& Tokens::next() {
  const Token& token = peek();
  ++position_;
  return token;
}

bool Tokens::accept(std::string_view spelling) {
  if (!peek().is(spelling)) return false;
  next();
  return true;
}

const Token& Tokens::expect(std::string_view spelling) {
  if (!peek().is(spelling)) fail_expecting(fmt::format("'{}'", spelling));
  return next();
}

const Token& Tokens::expect(Token::Kind kind, std::string_view what) {
  if (peek().kind != kind) fail_expecting(what);
  return next();
}

void Tokens::require_depth(int depth) const {
  if (depth > limits::nesting)
    fail(peek(), fmt::format("this is nested too deeply, past {} levels; name some of its parts",
                             limits::nesting));
}

void Tokens::fail(const Token& culprit, std::string_view message) const {
  const std::string_view before = text_.substr(0, culprit.offset);
  const size_t line_start = before.rfind('\n') + 1;
  const std::string_view lead = before.substr(line_start);
  const auto column = std::ssize(lead) - std::ranges::count_if(lead, continues_character) + 1;
  throw SyntaxError("{}:{}:{}: {}\n{}", file_, std::ranges::count(before, '\n') + 1, column,
                    message, excerpt(text_, line_start, culprit.offset));
}

void Tokens::fail_expecting(std::string_view what) const {
  const Token& found = peek();
  if (found.kind == Token::Kind::end) {
    fail(found, fmt::format("expected {}, but the text ends", what));
  }
  const bool is_power = found.is("*") && found.offset > 0 && text_[found.offset - 1] == '*';
  const char* advice = is_power         ? "; write pow(a, b)"
                       : found.is("//") ? "; comments start with #"
                       : found.is("if") ? "; inside an expression, write select(condition, a, b)"
                                        : "";
  fail(found, fmt::format("expected {}, but found {}{}{}", what,
                          found.kind == Token::Kind::keyword ? "the keyword " : "",
                          quote(found.text.substr(0, 40), '\''), advice));
}

}  // namespace hone
