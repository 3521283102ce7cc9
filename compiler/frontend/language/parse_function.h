#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontend/language/scope.h"
#include "compiler/kernel/check_indices.h"
#include "compiler/kernel/rename.h"

namespace hone::language {

/// What the functions of one file share.
struct File {
  Tokens tokens;
  Indices indices;
  std::map<std::string, Kernel> kernels;
  Scope top_level;
  NameSupply names;  ///< Avoids every name in the file.
  Program program;
};

/// A function up to its body.
struct Header {
  Token name;
  std::vector<std::pair<Token, Item>> parameters;
  std::optional<Item> result;
  size_t body = 0;  ///< The position of its opening brace.
  size_t end = 0;   ///< The position after its closing brace.

  Callee as_callee() const;
};

/// Parses from the keyword `fn`, and skips the body.
Header parse_header(Tokens& tokens, const Scope& scope);

/// Fails if a kernel or function cannot have this name.
void refuse_reserved(const Tokens& tokens, const Token& name);

/// Parses the body of a top-level function, and adds it and those nested in it to the program.
void parse_function(File& file, const Header& header);

}  // namespace hone::language
