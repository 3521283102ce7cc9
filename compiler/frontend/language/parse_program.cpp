#include "compiler/frontend/parse_program.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/language/parse_function.h"
#include "compiler/graph/verify.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/syntax/parse_kernel.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

using language::File;
using language::Header;

void reserve_names(File& file) {
  for (size_t ahead = 0; file.tokens.peek(ahead).kind != Token::Kind::end; ++ahead) {
    const Token& token = file.tokens.peek(ahead);
    if (token.kind == Token::Kind::name) file.names.reserve(token.text);
  }
}

void add_kernel(File& file) {
  ParsedKernel parsed = parse_kernel(file.tokens);
  // Only for the errors: each call adds the checks that its own sizes still need.
  for (const Stage& stage : parsed.kernel.stages) {
    if (file.indices == Indices::as_written) break;
    file.tokens.blaming(parsed.stage_tokens.at(stage.name),
                        [&] { check_indices(parsed.kernel, stage); });
  }
  const std::string name = parsed.kernel.name;
  file.kernels.emplace(name, std::move(parsed.kernel));
}

/// Reads the kernels and the functions' headers, so that a body can use what comes after it.
std::vector<Header> read_definitions(File& file) {
  Tokens& tokens = file.tokens;
  std::vector<Header> headers;
  while (tokens.peek().kind != Token::Kind::end) {
    if (!tokens.peek().is("kernel") && !tokens.peek().is("fn"))
      tokens.fail_expecting("'kernel' or 'fn'");
    const Token& name = tokens.peek(1);
    language::refuse_reserved(tokens, name);
    if (file.kernels.contains(name.text) || file.top_level.functions.contains(name.text)) {
      tokens.fail(name, fmt::format("'{}' is defined twice", name.text));
    }
    if (tokens.peek().is("kernel")) {
      add_kernel(file);
    } else {
      headers.push_back(language::parse_header(tokens, {}));
      file.top_level.functions.emplace(name.text, headers.back().as_callee());
    }
  }
  if (!file.top_level.functions.contains("main")) tokens.fail_expecting("a 'fn main' to run");
  return headers;
}

}  // namespace

Program parse_program(std::string_view text, std::string_view file, Indices indices) {
  File parsed{Tokens(text, file), indices};
  reserve_names(parsed);
  const std::vector<Header> headers = read_definitions(parsed);
  if (headers.size() > limits::functions)
    parsed.tokens.fail(headers[limits::functions].name,
                       fmt::format("a program may have at most {} functions", limits::functions));
  for (const Header& header : headers) {
    language::parse_function(parsed, header);
    const Block& body = parsed.program.functions.back().body;
    if (header.name.text == "main" && body.results.empty() &&
        std::ranges::all_of(body.nodes, is_pure))
      parsed.tokens.fail(header.name, "it gives nothing; end it with return");
  }
  try {
    verify(parsed.program);
  } catch (const InputError& error) {
    throw InputError("{}: {}", file, error.what());
  }
  return std::move(parsed.program);
}

}  // namespace hone
