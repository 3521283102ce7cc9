#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/rename.h"
#include "compiler/kernel/simplify.h"

/// Traversals of procedures. procedure/ implements them.
namespace hone {

/// Visits a step before those inside it.
void for_each_step(const std::vector<Step>& steps, const std::function<void(const Step&)>& visitor);

/// Visits every node of every step's operands.
void for_each_node(const std::vector<Step>& steps, const std::function<void(const Expr&)>& visitor);

/// Whether it is a `load`, a `read` or a `gather`.
inline bool is_access(const Expr& expr) {
  return expr->op == Op::load || expr->op == Op::read || expr->op == Op::gather;
}

/// The type of the elements that a `read` finds in a tensor of `dtype`.
DType flat_type(DType dtype);

/// Unlike a size, a tunable may be negative.
Ranges ranges_of(const std::vector<Tunable>& tunables);

/// Its tunables, scalars, counters and arrays.
std::set<std::string> names_declared(const Procedure& procedure);

/// The tensors that it accesses, its own arrays included.
std::set<std::string> tensors_used(const Procedure& procedure);

/// Renames the kernel's tensors and replaces its sizes, all at once. The procedure's own names
/// change where they would clash with the new ones.
Procedure adapted(const Procedure& procedure, const Renaming& tensors, const Bindings& sizes);

/// Its steps, with each tunable replaced by its value.
std::vector<Step> with_values(const Procedure& procedure, const std::vector<int64_t>& values);

/// The stage of an output that only the procedure writes.
Stage zeros_stage(const std::string& name, const TensorType& type,
                  const std::set<std::string>& sizes);

/// From the word `loops` to the closing brace and a line break.
std::string to_text(const Procedure& procedure);

std::string_view to_string(Step::Mark mark);

}  // namespace hone
