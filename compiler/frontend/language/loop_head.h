#pragma once

#include <vector>

#include "compiler/frontend/language/translate.h"

namespace hone::language {

/// What stands between `for` and the loop's body:
///
///     n with total = 0.0, kept: f32[m] = x, row in rows
struct LoopHead {
  Repeat loop;  ///< With no body, and no names for its parameters.
  std::vector<Value> args;
  std::vector<Token> names;
};

LoopHead parse_loop_head(Tokens& tokens, const Translator& translator);

}  // namespace hone::language
