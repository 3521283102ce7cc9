#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/kernel/expr.h"

/// Loops over flat buffers, with explicit vectors and masks. Emitters only translate it.
///
/// Its expressions are a kernel's, with lanes and the operations of vector_expr.h, and without
/// `load`, `checked`, `pow`, float `min`, `max` and `mod`, and the functions from `exp` on that
/// `Instructions` does not name. `select` evaluates both arms, and a float that is cast to an
/// integer must be in range. Nothing computes in a 16-bit float type: buffers
/// hold those as `u16`.
namespace hone {

struct Statement;
using Body = std::vector<Statement>;

/// Names a value for the rest of the body.
struct Let {
  Expr variable;
  Expr value;
};

/// Sets a register, which unlike a `Let` may be set again.
struct Assign {
  Expr variable;
  Expr value;
};

/// Stores the lanes where `mask` holds: in a row from a scalar index, or one to each lane's index.
struct Write {
  std::string buffer;
  Expr index;
  Expr value;
  std::optional<Expr> mask;
};

/// A hint that the cache line at a byte offset will be read. The offset may be out of bounds.
struct Prefetch {
  std::string buffer;
  Expr offset;
  int cache = 2;  ///< The level to bring it into.
};

/// Fails the call with "index out of range" if any lane of `condition` holds.
struct FailIf {
  Expr condition;
};

/// On a GPU: waits for the block's other threads, whose writes to shared memory are then visible.
struct Barrier {
  bool orders_global_memory = false;  ///< Their other writes too.
};

/// Counts from 0. A count below 1 runs nothing.
struct For {
  Expr counter;
  Expr count;
  Body body;
  int64_t unroll = 1;  ///< A `LoopPass` may raise it, to have the body copied so many times.
};

/// A condition with lanes holds if any of them does.
struct Branch {
  Expr condition;
  Body then;
  Body otherwise;
};

struct Statement {
  std::variant<Let, Assign, Write, Prefetch, FailIf, Barrier, For, Branch> is;
};

struct Buffer {
  enum class Scope : uint8_t { argument, shared, thread };

  std::string name;
  Scope scope;
  Expr position;  ///< An argument's number, or scratch's offset in bytes.
};

/// Tasks that may run at the same time. Phases run one after another.
struct Phase {
  Expr task;
  Expr count;  ///< It may read shared scratch that an earlier phase wrote.
  Body body;
};

struct LoopKernel {
  std::vector<std::string> sizes;
  std::vector<Buffer> buffers;
  Expr shared_bytes;
  Expr thread_bytes;
  std::vector<Phase> phases;
};

std::string to_text(const LoopKernel& kernel);

/// The body in braces, after `head`.
std::string to_text(const std::string& head, const Body& body);

}  // namespace hone
