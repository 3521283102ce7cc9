#include "tests/ptx/text/variable.h"

#include "tests/ptx/instructions/decoder.h"

namespace ptx {
namespace {

std::vector<std::byte> parse_contents(Tokens& tokens, uint32_t element_bytes, uint32_t bytes) {
  std::vector<std::byte> contents;
  if (tokens.accept("=")) {
    const bool is_list = tokens.accept("{");
    do {
      const uint64_t value = tokens.integer();
      for (uint32_t i = 0; i < element_bytes; ++i)
        contents.push_back(static_cast<std::byte>(value >> 8 * i));
    } while (is_list && tokens.accept(","));
    if (is_list) tokens.expect("}");
  }
  contents.resize(bytes);
  return contents;
}

}  // namespace

Variable parse_variable(Tokens& tokens, Space space) {
  Variable variable{.space = space};
  if (tokens.accept(".align")) variable.alignment = tokens.integer();
  const std::string_view type_name = tokens.next();
  const std::optional<Type> type = type_named(type_name.substr(1));
  if (!type || type == pred) throw Fault("the interpreter knows no variable of {}", type_name);
  const uint32_t element_bytes = type->width() / 8;
  if (variable.alignment == 0) variable.alignment = element_bytes;
  if (tokens.accept(".ptr")) {  // This describes what it points to.
    tokens.accept(".global");
    if (tokens.accept(".align")) tokens.integer();
  }
  variable.name = tokens.next();
  variable.bytes = element_bytes;
  if (tokens.accept("[")) {
    variable.bytes *= tokens.peek() == "]" ? 0 : tokens.integer();
    tokens.expect("]");
  }
  if (space == Space::global) {
    variable.table = std::make_shared<const std::vector<std::byte>>(
        parse_contents(tokens, element_bytes, variable.bytes));
  }
  return variable;
}

}  // namespace ptx
