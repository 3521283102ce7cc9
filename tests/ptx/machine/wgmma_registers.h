#pragma once

#include <span>
#include <vector>

#include "tests/ptx/machine/program.h"
#include "tests/ptx/machine/shared_memory.h"

namespace ptx {

/// The rules for the registers of a warp's wgmma instructions: nothing else touches them from the
/// wgmma.fence before to the wgmma.wait_group after. A move between registers is no touch, since
/// the assembler gives both one place. Its result inherits the state of its source.
class WgmmaRegisters {
 public:
  explicit WgmmaRegisters(Row rows) : states_(rows) {}

  void fence() { ++fences_; }
  /// For any instruction but a wgmma.
  void touch(const Instruction& instruction, const Groups& groups);
  /// For a wgmma, once it has joined the open group. `left` is empty if that is in shared memory.
  void multiply(std::span<const Row> sums, std::span<const Row> left, int depth,
                const Groups& groups);

  uint64_t products() const { return products_; }

 private:
  struct State {
    uint32_t fences = 0;  ///< How many had run at the last touch.
    int touch_line = 0;
    uint32_t groups = 0;  ///< It is in flight until this many are complete.
    int wgmma_line = 0;
    int shape = 0;  ///< Of the wgmma that it holds sums of, or 0.
  };

  static void check_landed(const State& state, const Groups& groups);
  void check_fenced(const State& state) const;

  std::vector<State> states_;
  uint32_t fences_ = 0;
  uint64_t products_ = 0;
};

}  // namespace ptx
