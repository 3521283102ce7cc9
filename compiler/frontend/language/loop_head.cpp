#include "compiler/frontend/language/loop_head.h"

#include "compiler/kernel/simplify.h"

namespace hone::language {
namespace {

/// These words are no keywords, so that programs may use them as names.
bool accept_word(Tokens& tokens, std::string_view word) {
  const bool is_next = tokens.peek().kind == Token::Kind::name && tokens.peek().text == word;
  if (is_next) tokens.next();
  return is_next;
}

void parse_item(Tokens& tokens, const Translator& translator, LoopHead& head) {
  const Token& name = head.names.emplace_back(tokens.expect(Token::Kind::name, "a name"));
  if (accept_word(tokens, "in")) {
    const Value& rows = head.args.emplace_back(translator.translate_value(parse_syntax(tokens)));
    head.loop.parameters.push_back(tokens.blaming(name, [&] { return row_of({"", rows.type}); }));
    return;
  }
  if (head.loop.carried++ != head.args.size())
    tokens.fail(name, "the carried values come before the rows");
  std::optional<Item> declared;
  if (tokens.accept(":")) declared = translator.scope.parse_type(tokens);
  if (declared && !declared->value) tokens.fail(name, "a carried value is one tensor");
  tokens.expect("=");
  const Value& first = head.args.emplace_back(
      translator.translate_value(parse_syntax(tokens), declared ? &*declared : nullptr));
  head.loop.parameters.push_back({"", declared.value_or(Item{first}).values()[0].type});
}

}  // namespace

LoopHead parse_loop_head(Tokens& tokens, const Translator& translator) {
  LoopHead head;
  head.loop.turns =
      simplify(translator.scope.size_expression(tokens, parse_syntax(tokens), DType::i64));
  head.loop.is_conditional = accept_word(tokens, "while");
  if (!head.loop.is_conditional && !accept_word(tokens, "with")) return head;
  do {
    parse_item(tokens, translator, head);
  } while (tokens.accept(","));
  return head;
}

}  // namespace hone::language
