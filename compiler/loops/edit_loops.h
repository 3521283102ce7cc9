#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/kernel/rename.h"
#include "compiler/loops/loop_ir.h"

namespace hone {

inline bool is_barrier(const Statement& statement) {
  return std::holds_alternative<Barrier>(statement.is);
}

/// Visits every statement, those inside a loop or branch before it. `visitor` may change it.
void for_each_statement(LoopKernel& kernel, const std::function<void(Statement&)>& visitor);
void for_each_statement(Body& body, const std::function<void(Statement&)>& visitor);
void for_each_statement(const Body& body, const std::function<void(const Statement&)>& visitor);

/// Replaces each expression that `statement` itself evaluates, but none in the bodies that it
/// holds.
void change_operands(Statement& statement, const std::function<Expr(const Expr&)>& change);

/// For each buffer that `body` reads, writes or prefetches, whether it writes it.
std::map<std::string, bool> buffers_used(const Body& body);

/// Renames the buffers that `body` reads, writes or prefetches.
void rename_buffers(Body& body, const Renaming& names);

}  // namespace hone
