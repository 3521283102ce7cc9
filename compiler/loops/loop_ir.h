#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/kernel/expr.h"

/// Loops over flat buffers, with explicit vectors and masks, for CPUs and GPUs alike. Emitters only
/// translate it, and verify_loops.h checks it.
///
/// Its expressions are a kernel's, with lanes and the operations of vector_expr.h, and without
/// `load`, `checked`, `pow`, `dot4`, float `min`, `max` and `mod`, and the functions from `exp` on
/// that `Instructions` does not name. `select` evaluates both arms, and a float that is cast to an
/// integer must be in range. Nothing computes in a 16-bit float type: buffers
/// hold those as `u16`.
namespace hone {

struct Statement;
using Body = std::vector<Statement>;

/// Names a value for the rest of the body. No other statement of the phase defines that name.
struct Let {
  Expr variable;
  Expr value;
};

/// Sets a register, which unlike a `Let` may be set again. It lasts to the end of the body that
/// first sets it.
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

/// Instructions in the device's own assembly language. They stay in order with each other and with
/// accesses to memory. They write only a GPU's shared memory, or a CPU's scratch.
struct Assembly {
  /// `$0`, `$1` and so on stand for `results`, then `registers`, then `operands`. All are scalars.
  std::string text;
  /// A CPU's has only operands, which are integers.
  std::vector<Expr> results;    ///< It names these, as a `Let` would.
  std::vector<Expr> registers;  ///< It reads and sets these.
  std::vector<Expr> operands;
};

/// Counts from 0. A count below 1 runs nothing.
struct For {
  Expr counter;
  Expr count;
  Body body;
  int64_t unroll = 1;  ///< A `LoopPass` may raise it, to have the body copied so many times.
  bool double_buffers = false;  ///< On a GPU: `double_buffer` is to overlap its steps.
};

/// A condition with lanes holds if any of them does.
struct Branch {
  Expr condition;
  Body then;
  Body otherwise;
};

struct Statement {
  std::variant<Let, Assign, Write, Prefetch, FailIf, Barrier, Assembly, For, Branch> is;
};

struct Buffer {
  enum class Scope : uint8_t {
    input,    ///< An argument that is only read.
    output,   ///< An argument.
    scratch,  ///< Lasts for the call, and every task sees it.
    thread,   ///< On a CPU: scratch of which each thread has its own.
    shared,   ///< On a GPU: a block's shared memory.
  };

  std::string name;
  Scope scope;
  DType dtype;
  Expr elements;
  std::optional<Expr> offset;  ///< On a CPU: the byte at which `allocate_scratch` has put it.
  int64_t alignment = 16;      ///< Of a shared buffer, in bytes.

  bool is_argument() const { return scope == Scope::input || scope == Scope::output; }
};

/// Describes a buffer as a tensor, so that a GPU's copy engine can bring a box of it into shared
/// memory. Elements outside the extents arrive as zeros. Each list starts at the contiguous axis.
struct TensorMap {
  std::string name;
  std::string buffer;
  int64_t element_bytes = 0;
  std::vector<Expr> extents;
  std::vector<Expr> strides;  ///< In bytes, of each axis but the first.
  std::vector<int64_t> box;   ///< A row of it has 32, 64 or 128 bytes, and is swizzled.
};

/// On a GPU, the threads that run one task together. Each of them runs the phase's body. In it:
///
/// - reads have no guards and writes no masks, and there is no `Prefetch` or `gather`;
/// - vectors are only read, shuffled and written, and are aligned to their size;
/// - a buffer holds `bool` as `u8`.
struct ThreadBlock {
  Expr thread;  ///< The variable that holds a thread's number within the block.
  int64_t threads = 1;
  std::vector<Buffer> shared;
  std::vector<TensorMap> tensor_maps;
};

/// Whether the one `i32` of a scratch buffer, which an earlier phase wrote, is or is not zero.
struct FlagTest {
  std::string buffer;
  bool is_set = true;

  bool operator==(const FlagTest&) const = default;
};

/// Tasks that may run at the same time. Phases run one after another. On a GPU, a phase is a launch
/// and a task is a block.
struct Phase {
  Expr task;   ///< The variable that holds a task's number.
  Expr count;  ///< On a CPU, it may read scratch that an earlier phase wrote.
  Body body;
  std::optional<ThreadBlock> block;
  std::optional<FlagTest> runs_if;  ///< `skip_tasks` or `skip_blocks` carries it out.
};

struct LoopKernel {
  std::vector<std::string> sizes;
  std::vector<Buffer> buffers;  ///< The arguments come first, in the order of the call.
  std::vector<Phase> phases;

  /// On a CPU: the room that `allocate_scratch` needs for the two scopes of scratch.
  Expr scratch_bytes;
  Expr thread_bytes;
};

/// The names of the kernel's arguments.
std::vector<std::string> arguments_of(const LoopKernel& kernel);

std::string to_text(const LoopKernel& kernel);

/// One line, which for a loop or a branch leaves out what is inside.
std::string heading_of(const Statement& statement);

}  // namespace hone
