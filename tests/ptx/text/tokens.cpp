#include "tests/ptx/text/tokens.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "tests/ptx/machine/fault.h"

namespace ptx {
namespace {

bool is_in_word(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '%' || c == '$';
}

size_t length_through(std::string_view text, std::string_view end, size_t from) {
  const size_t found = text.find(end, from);
  return found == std::string_view::npos ? text.size() : found + end.size();
}

/// Of the token, comment or space at the start.
size_t first_length(std::string_view text) {
  if (text.starts_with("//")) return length_through(text, "\n", 2);
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  if (text[0] == '"') return length_through(text, "\"", 1);
  size_t length = 0;
  while (length < text.size()) {
    if (is_in_word(text[length])) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return std::max<size_t>(length, 1);
}

}  // namespace

Tokens::Tokens(std::string_view text) {
  for (int line = 1; !text.empty();) {
    const std::string_view first = text.substr(0, first_length(text));
    const bool is_blank = std::isspace(static_cast<unsigned char>(first[0])) != 0 ||
                          first.starts_with("//") || first.starts_with("/*");
    if (is_blank) line += static_cast<int>(std::ranges::count(first, '\n'));
    if (!is_blank) tokens_.push_back({first, line});
    text.remove_prefix(first.size());
  }
}

std::string_view Tokens::peek(size_t ahead) const {
  return next_ + ahead < tokens_.size() ? tokens_[next_ + ahead].text : std::string_view();
}

int Tokens::line() const { return next_ == 0 ? 1 : tokens_[next_ - 1].line; }

std::string_view Tokens::next() {
  if (next_ == tokens_.size()) throw Fault("the module ends too soon");
  return tokens_[next_++].text;
}

bool Tokens::accept(std::string_view text) {
  if (peek() != text) return false;
  ++next_;
  return true;
}

void Tokens::expect(std::string_view text) {
  if (const std::string_view found = next(); found != text)
    throw Fault("expected `{}`, and found `{}`", text, found);
}

uint64_t Tokens::integer() {
  const bool is_negative = accept("-");
  std::string_view text = next();
  if (text.ends_with('U')) text.remove_suffix(1);
  const uint64_t value = text.starts_with("0x") || text.starts_with("0X")
                             ? number_in(text.substr(2), 16)
                             : number_in(text, text.starts_with('0') ? 8 : 10);
  return is_negative ? -value : value;
}

void Tokens::skip_line() {
  const int current = line();
  while (next_ < tokens_.size() && tokens_[next_].line == current) ++next_;
}

uint64_t number_in(std::string_view digits, int base) {
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value, base);
  if (stop != end || error != std::errc()) throw Fault("`{}` is not a number", digits);
  return value;
}

}  // namespace ptx
