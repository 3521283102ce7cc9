#pragma once

#include <optional>
#include <vector>

#include "compiler/backends/cpu/lower/regions.h"
#include "compiler/loops/layout.h"
#include "compiler/schedule/hidden_keys.h"

namespace hone {

/// Leaves out of one piece of attention the keys that are hidden from all of its rows. It keeps
/// one hidden key at either end, and all of them unless their `HiddenKeys::factors` are moderate.
/// The results are therefore the kernel's own, NaNs included.
class VisibleKeys {
 public:
  /// For the nest `host` of a structure whose operands are packed. Nothing unless a reduction along
  /// the keys runs inside it, and `arguments` has all that the factors read.
  static std::optional<VisibleKeys> find(const Structure& unpacked, const Structure& packed,
                                         const Plan& plan, size_t host, const Layouts& arguments,
                                         int lanes);

  /// Where in the host's loops to call `emit`.
  size_t depth() const { return depth_; }

  /// Emits the checks for the host's `piece`, and adds the memory that they use to `buffers`.
  ShortReductions emit(const Region& piece, const Layouts& layouts, std::vector<Buffer>& buffers,
                       LoopBuilder& builder) const;

 private:
  VisibleKeys(HiddenKeys hidden, const Nest& host) : hidden_(std::move(hidden)), host_(&host) {}

  Expr sum_of_squares(const Expr& factor, const Region& piece, const Span& keys,
                      const Layouts& layouts, std::vector<Buffer>& buffers,
                      LoopBuilder& builder) const;

  HiddenKeys hidden_;
  const Nest* host_;
  size_t depth_ = 0;
  int64_t alignment_ = 1;  ///< Of the first key, so that it starts a block of each packed copy.
  int lanes_ = 1;
};

}  // namespace hone
