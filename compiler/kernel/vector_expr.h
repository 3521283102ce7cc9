#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/kernel/expr.h"

namespace hone {

/// a * b + c, rounded once where the target can.
Expr fma(const Expr& a, const Expr& b, const Expr& c);

/// An `fma` that counts on its one rounding, so a device that can only emulate that must.
Expr strict_fma(const Expr& a, const Expr& b, const Expr& c);
inline bool is_strict(const Expr& fma) { return fma->integer != 0; }

/// `value` times 2 to the power `exponent`, a whole float. It is the `shift_left` of floats.
Expr scale(const Expr& value, const Expr& exponent);

/// The same bits in lanes of `dtype`, of which there may be more or fewer.
Expr regroup(DType dtype, const Expr& value);

/// A call of LLVM's intrinsic `name`, which touches no memory and gives `lanes` of `dtype`.
Expr intrinsic(std::string name, DType dtype, int lanes, std::vector<Expr> arguments);

/// `value` in every lane. A value that already has that many lanes is returned as it is.
Expr broadcast(const Expr& value, int lanes);

/// 0, 1, 2 and so on.
Expr lane_index(DType dtype, int lanes);

/// Lane i is lane `pattern[i]` of `a` followed by `b`. The operands are `a`, `b`, then the pattern.
Expr shuffle_lanes(const Expr& a, const Expr& b, const std::vector<int>& pattern);

/// Which lanes an access may touch. Each part is absent when it always holds.
struct Guard {
  std::optional<Expr> scalar;
  std::optional<Expr> vector;
};

/// Consecutive elements from a scalar index. Lanes that `guard` excludes are 0. The operands are
/// the index, the scalar guard and the vector guard, with the constant `true` for an absent guard.
Expr read(std::string buffer, DType dtype, int lanes, const Expr& index, const Guard& guard = {});

/// One element from each lane's index where `mask` holds, and 0 elsewhere.
Expr gather(std::string buffer, DType dtype, const Expr& indices, const Expr& mask);

/// For `Assembly`: the `u64` address of an element of `dtype` in a buffer, or of a tensor map.
Expr global_address(std::string buffer, DType dtype, const Expr& index);

/// For `Assembly`: the `u32` address at which a shared buffer starts.
Expr shared_address(std::string buffer);

Expr boolean(bool value);

}  // namespace hone
