#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/error.h"

namespace hone {

struct Token {
  enum class Kind : uint8_t { name, keyword, symbol, number, string, end };

  Kind kind = Kind::end;
  std::string text;   ///< Of a quoted name or a string, without quotes and escapes.
  size_t offset = 0;  ///< In bytes from the start of the text.
  bool starts_line = false;
  size_t line = 1;

  /// Whether this is that keyword or symbol.
  bool is(std::string_view spelling) const {
    return (kind == Kind::keyword || kind == Kind::symbol) && text == spelling;
  }
};

/// An error that already shows its place.
class SyntaxError : public InputError {
 public:
  using InputError::InputError;
};

/// A cursor over the tokens of a text, which must outlive it.
class Tokens {
 public:
  /// Counts one level of nesting while it lives, and fails beyond `limits::nesting`.
  class Nesting {
   public:
    explicit Nesting(Tokens& tokens) : tokens_(tokens) { tokens_.require_depth(++tokens_.depth_); }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --tokens_.depth_; }

   private:
    Tokens& tokens_;
  };

  /// Skips a leading `version N`, after checking it.
  Tokens(std::string_view text, std::string_view file);

  const Token& peek(size_t ahead = 0) const;
  const Token& next();

  /// These take the next token if it is the keyword or symbol.
  bool accept(std::string_view spelling);
  const Token& expect(std::string_view spelling);

  /// `what` completes "expected ...".
  const Token& expect(Token::Kind kind, std::string_view what);

  /// Calls `parse_item` for each item of a comma-separated list, and takes the symbol `close`.
  template <typename ParseItem>
  void list_until(std::string_view close, const ParseItem& parse_item) {
    while (!accept(close)) {
      parse_item();
      if (!accept(",") && !peek().is(close)) fail_expecting(fmt::format("',' or '{}'", close));
    }
  }

  size_t position() const { return position_; }
  void seek(size_t position) { position_ = position; }

  void require_depth(int depth) const;
  [[noreturn]] void fail(const Token& culprit, std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

  /// Runs `action`, and gives `culprit` to an `InputError` from it that has none.
  template <typename Action>
  auto blaming(const Token& culprit, const Action& action) const {
    try {
      return action();
    } catch (const SyntaxError&) {
      throw;
    } catch (const InputError& error) {
      fail(culprit, error.what());
    }
  }

 private:
  Token scan(size_t& offset) const;
  std::string scan_quoted(size_t& offset) const;
  void check_version();

  std::string_view text_;
  std::string file_;
  std::vector<Token> tokens_;
  size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace hone
