#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "compiler/kernel/spelling.h"
#include "compiler/kernel/syntax/tokens.h"

namespace hone {

/// An expression as it was written, before names and types mean anything. Kernels and functions
/// share this grammar, and each accepts part of it.
struct Syntax {
  enum class Kind : uint8_t {
    number,     ///< With its sign; also `inf` and `nan`.
    boolean,    ///< true
    string,     ///< "text"
    name,       ///< x
    operation,  ///< a + b, -a; the token is the operator.
    index,      ///< x[i, j]
    call,       ///< f(a, axis=1)
    attribute,  ///< axis=1, in a call.
    list,       ///< [a, b]
    tuple,      ///< (a, b)
    member,     ///< pair.0; the token is the number.
    let,        ///< let t = a; b. An attribute for each binding, then the body.
    reduction,  ///< sum(a for r < k): the body, then `at`'s list if any, then a range for each
                ///< axis.
    scan,       ///< sum(a along i): the body, then the name.
    range,      ///< r < k
  };

  Kind kind = Kind::name;
  Token token;
  std::vector<Syntax> parts;
  int depth = 0;
  int64_t size = 1;  ///< Counts itself and all within it.
};

Syntax parse_syntax(Tokens& tokens);

/// An expression with no comparison or logic outside parentheses, such as an extent.
Syntax parse_arithmetic(Tokens& tokens);

}  // namespace hone
