#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "runtime/base/error.h"

namespace hone {

/// Walks what the enclosing loops leave of `axis` in pieces of `step`; the last may be shorter.
struct Loop {
  /// `parallel` is a CPU's; the rest are a GPU's. `warp` deals pieces to the groups of threads that
  /// run a matrix instruction together.
  enum class Role : uint8_t { serial, parallel, block, thread, warp };

  std::string axis;  ///< On a GPU, it may be several that are walked as one: "n*h*w".
  int64_t step = 1;
  Role role = Role::serial;

  bool operator==(const Loop&) const = default;
};

/// Inside the first `depth` loops of the stage `host`; with no host, before its consumers start.
struct Location {
  std::string host;
  int64_t depth = 0;

  bool operator==(const Location&) const = default;
};

/// Copies what a stage reads of `tensor` into the order in which its loops read it. A constant is
/// copied when compiling, and has no location.
struct Pack {
  std::string tensor;
  Location location;
  bool prefetch = false;  ///< Fetch the next block while this one is being reused.
  /// The copy is cut into panels one vector wide, so that every register tile can read it.
  bool in_panels = false;
  /// How many tiles reuse a block, which sets the pace of `prefetch`; 0 if the loops show that.
  int64_t reuses = 0;

  bool operator==(const Pack&) const = default;
};

struct StageSchedule {
  enum class Placement : uint8_t {
    stored,    ///< Has loops of its own, at `location`.
    inlined,   ///< A map that is evaluated wherever it is read.
    epilogue,  ///< A map applied to a reduction's registers, in that reduction's loops.
  };

  std::string stage;
  Placement placement = Placement::stored;
  Location location;
  /// Outermost first. The step of an axis's last loop is its extent in the register tile, which is
  /// unrolled; an axis with no loop lies in that tile whole.
  std::vector<Loop> loops;
  std::string vector_axis;  ///< Empty for scalar code.
  int64_t lanes = 1;
  /// The matrix instruction that sums a product, by its name in the back end's table.
  std::string instruction;
  /// Tensors that a reduction reads or writes in place, and asks memory for ahead of time: the next
  /// register tile's part of an operand, and the present one's of anything else.
  std::vector<std::string> fetches;
  std::vector<Pack> packs;
  /// On a GPU: a product's factors pass through this many buffers in shared memory.
  int64_t shared_buffers = 0;
  /// On a GPU: a warp of its own has the copy engine fill those buffers.
  bool copies_in_bulk = false;
  /// On a GPU: only as many blocks start as the device holds at once, and each takes many tiles.
  bool is_persistent = false;
  /// On a GPU: blocks walk down this many rows of tiles before they move to the next column.
  int64_t band = 1;

  bool operator==(const StageSchedule&) const = default;
};

/// How to compute one kernel: named rewrites of it, then how to run each stage that results.
/// Stages computed from constants alone run when compiling, and are not listed.
struct Schedule {
  /// With any but the first, it has only a `setting`.
  enum class Form : uint8_t {
    staged,
    written,    ///< Runs the kernel's procedure.
    serial,     ///< Likewise, but ignoring the marks that the device can do without.
    offloaded,  ///< Has the target's plug-in run the kernel.
  };

  std::vector<std::string> rewrites;
  std::vector<StageSchedule> stages;
  Form form = Form::staged;
  std::vector<std::pair<std::string, int64_t>> setting;  ///< A value for each tunable.

  bool operator==(const Schedule&) const = default;
};

/// A schedule does not fit its kernel. The message says why.
class IllegalSchedule : public InputError {
 public:
  using InputError::InputError;
};

/// The canonical text, which records store and users edit.
std::string to_text(const Schedule& schedule);

/// Throws `InputError` with the line and the cause.
Schedule parse_schedule(std::string_view text);

}  // namespace hone
