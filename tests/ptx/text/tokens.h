#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ptx {

/// A module's words, strings and punctuation, without comments. A word keeps its dots, so an
/// instruction's name is one token. The text must outlive this.
class Tokens {
 public:
  explicit Tokens(std::string_view text);

  /// It is empty past the end.
  std::string_view peek(size_t ahead = 0) const;
  /// Of the token that was taken last.
  int line() const;

  std::string_view next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Reads an integer, with any minus sign.
  uint64_t integer();
  void skip_line();

 private:
  struct Token {
    std::string_view text;
    int line;
  };

  std::vector<Token> tokens_;
  size_t next_ = 0;
};

/// Reads all of `digits`.
uint64_t number_in(std::string_view digits, int base);

}  // namespace ptx
