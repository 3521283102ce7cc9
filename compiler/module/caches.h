#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/graph/appends.h"

namespace hone {

/// The appends of "main" that a session can make in place, in memory that has room for `capacity`
/// rows. It points into the program.
///
/// One body of code serves both kinds of call. In an ordinary one the capacity is 0, each append
/// copies as it is written, and no cache has spare rows.
struct Caches {
  /// What stands in for an append's own call when the cache grows in place.
  struct Write {
    Append append;
    KernelCall rows;  ///< Computes the new rows alone. `capacity` is among its sizes.
    std::vector<std::string> args;
    Expr offset;  ///< Of the new rows in the cache, in bytes.
  };

  std::string capacity;       ///< A size that "main" does not have otherwise.
  std::vector<Write> writes;  ///< In the order of the results.

  /// The kernels of the calls that read a cache, with that input longer by one of `spares`:
  ///
  ///     keys: f32[8, n, 64]  ->  keys: f32[8, n + spare, 64]
  std::map<const KernelCall*, Kernel> readers;
  Bindings spares;  ///< The value of each of those sizes.

  /// The node of the body after which every cache is whole, if the rest can be left out.
  const Node* last_needed = nullptr;

  /// Null if the call is no cache's append.
  const Write* write_for(const KernelCall& call) const;
};

/// A cache must be read by some kernel, and by nothing but kernels, perhaps through reshapes that
/// keep its rows. Each row is a multiple of `alignment` bytes.
Caches find_caches(const Program& program, int64_t alignment);

}  // namespace hone
