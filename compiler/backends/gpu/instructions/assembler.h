#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "compiler/backends/gpu/instructions/table.h"
#include "compiler/loops/loop_builder.h"

namespace hone::gpu {

inline Expr u32(int64_t value) { return integer_constant(DType::u32, value); }

/// 16 bytes in four registers of `u32`.
using Words = std::array<Expr, 4>;

/// One use of a row of the table.
struct MatrixUse {
  const MatrixInstruction& row;
  std::array<DType, 2> types;
};

/// Appends PTX's instructions for warps, tensor cores and asynchronous copies. An address is a
/// `u32` in shared memory, and a `u64` in global memory. An instruction with `when` runs only if it
/// holds.
class Assembler {
 public:
  explicit Assembler(LoopBuilder& builder) : builder_(builder) {}

  /// The `value` of the lane whose number differs from this one's in the bits of `mask`. The whole
  /// warp must be there.
  Expr swap_lanes(const Expr& value, int64_t mask);
  /// The `u32` of the first lane. The assembler then knows that it is the same in all.
  Expr first_lanes(const Expr& value);

  /// First in a loop's body. Left to itself, ptxas unrolls a short loop, and may spill what it
  /// hoists.
  void keep_rolled();
  /// Keeps LLVM from moving the arithmetic behind `values` into a later branch. That would leave
  /// all of its operands in registers at once.
  void compute_now(std::vector<Expr> values);

  /// By `dp4a`, which needs sm_61.
  Expr add_byte_dot(const ByteDot& dot);

  /// Each word is `otherwise` unless `when`. No thread of the launch may write what it reads.
  Words load(const Expr& from, const Expr& when, const Expr& otherwise);
  void store_shared(const Expr& to, const Words& words, const Expr& when);

  /// Of two `f32`, or the one that is not NaN.
  Expr larger(const Expr& a, const Expr& b);
  /// To 22 bits. A subnormal result is 0.
  Expr power_of_two(const Expr& exponent);
  /// Rounds two `f32` to the 16-bit `dtype`, into one word.
  Expr pack(DType dtype, const Expr& low, const Expr& high, const Gpu& gpu);

  /// Starts to copy 16 bytes. Unless `reads`, it writes zeros and `from` may be any address.
  void copy_async(const Expr& to, const Expr& from, const Expr& reads, const Expr& when);
  void commit_copies();
  /// Waits for all of this thread's committed copies but the last `pending` groups.
  void await_copies(int64_t pending);

  /// Four matrices of 8 rows of 16 bytes. Each lane gives the address of one row.
  Words load_matrices(const Expr& address, bool transposes);

  /// Adds 16 by 32 bytes times 32 bytes by 8 to four registers of sums.
  void multiply(const MatrixUse& use, std::span<const Expr> sums, const Words& left,
                std::span<const Expr, 2> right);

  /// The operands are descriptors. It has twice as many columns as `sums` has registers.
  void start_product(const MatrixUse& use, std::span<const Expr> sums,
                     const std::array<Expr, 2>& operands,
                     const std::array<bool, 2>& are_transposed);
  /// With a 16-bit left operand in registers, laid out as for `multiply`.
  void start_product(const MatrixUse& use, std::span<const Expr> sums, const Words& left,
                     const Expr& right, bool is_transposed);
  /// Before a run of `start_product`, and after it.
  void begin_products(std::span<const Expr> sums);
  void commit_products();
  /// Waits for all but the last `pending` runs.
  void await_products(int64_t pending, std::span<const Expr> sums);

  /// Orders this thread's writes to shared memory before the reads of `wgmma` and the copy engine.
  void fence_for_async_readers();

  // An mbarrier's phase ends once it has its arrivals, and the bytes that it was told to expect.
  void init_barrier(const Expr& barrier, int64_t arrivals);
  void arrive(const Expr& barrier, const Expr& when);
  void arrive_expecting(const Expr& barrier, int64_t bytes);
  /// Waits for the end of the latest phase of this parity. On a new barrier, phase 1 has ended.
  void await_phase(const Expr& barrier, const Expr& parity);

  /// Has the copy engine bring the box at `corner` of a tensor map, and count its bytes at
  /// `barrier`.
  void copy_box(const Expr& to, const Expr& map, const std::vector<Expr>& corner,
                const Expr& barrier);

 private:
  void add(Assembly assembly, const Expr& when);
  Expr new_word();

  LoopBuilder& builder_;
};

}  // namespace hone::gpu
