#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/ptx/machine/lanes.h"

/// A module, decoded and ready to run.
namespace ptx {

struct Warp;

/// A place in a warp's register file. Constants and special registers have rows too.
using Row = uint32_t;

/// Does an instruction's work for the active lanes, of which there is at least one.
using Action = std::function<void(Warp&, Mask active)>;

enum class Space { global, shared, local, param, generic };

/// A generic address has its space in the top byte, which no host pointer uses.
inline constexpr int space_shift = 56;

/// The first kibibyte of shared memory is the system's.
inline constexpr uint32_t shared_start = 1024;

struct Instruction {
  enum class Flow { next, branch, exit };
  /// The lanes that must arrive before it runs.
  enum class Meeting { none, warp, members };
  /// How it bears on the registers of a wgmma.
  enum class Role { ordinary, move, wgmma };

  Action action;
  Flow flow = Flow::next;
  Meeting meeting = Meeting::none;
  Role role = Role::ordinary;
  std::optional<Row> guard;
  bool is_guard_negated = false;
  Row members = 0;           ///< Holds the mask, for `Meeting::members`.
  std::vector<int> targets;  ///< Of a branch.
  std::optional<Row> index;  ///< Chooses among the targets.
  std::vector<Row> reads;
  std::vector<Row> writes;
  std::string name;
  int line = 0;
};

using Extents = std::array<uint32_t, 3>;

inline uint64_t volume(const Extents& extents) {
  return uint64_t{extents[0]} * extents[1] * extents[2];
}

struct SpecialRegister {
  enum class Kind { tid, ntid, ctaid, nctaid, laneid };
  Row row;
  Kind kind;
  int axis;
};

struct Parameter {
  uint32_t offset;
  uint32_t bytes;
};

struct Entry {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<Instruction> code;  ///< The last is an exit.
  Row rows = 0;
  std::vector<std::pair<Row, uint64_t>> constants;
  std::vector<SpecialRegister> specials;
  /// The module's initialised variables that it reads.
  std::vector<std::shared_ptr<const std::vector<std::byte>>> tables;
  uint32_t static_shared_bytes = 0;  ///< With the padding before the dynamic part.
  uint32_t local_bytes = 0;
  std::optional<Extents> most_threads;
  std::optional<Extents> required_threads;
  bool has_wgmma = false;
};

/// What `.version` and `.target` say.
struct Isa {
  int version = 0;           ///< 78 is PTX 7.8.
  int capability = 0;        ///< 90 is sm_90.
  bool is_specific = false;  ///< As sm_90a is. Such code runs on no other GPU.
};

struct Module {
  Isa isa;
  std::vector<Entry> entries;
};

}  // namespace ptx
