#pragma once

#include <functional>

#include "compiler/kernel/kernel.h"
#include "compiler/loops/loop_builder.h"

namespace hone {

/// The type that values of `dtype` have in registers, and in buffers.
DType register_type(DType dtype);
DType storage_type(DType dtype);

/// A kernel's operations as loop IR. Operands are in their register types; scalars and vectors may
/// be mixed. Each result is bound to a variable.
class Arithmetic {
 public:
  explicit Arithmetic(LoopBuilder& builder) : builder_(builder) {}

  const Instructions& instructions() const { return builder_.instructions(); }

  /// Whether `shift_left` can multiply the float `x` by a power of two, given as a float too.
  bool can_scale(const Expr& x) const {
    return x->lanes * byte_size(x->dtype) == instructions().scaled_bytes;
  }

  Expr apply(Op op, const Expr& x) const;
  Expr apply(Op op, const Expr& a, const Expr& b) const;
  Expr multiply_add(const Expr& a, const Expr& b, const Expr& c, bool strict = false) const;
  Expr choose(const Expr& condition, const Expr& a, const Expr& b) const;
  /// Runs the code that `rare` emits only if `is_rare` holds in some lane.
  Expr choose_rarely(const Expr& is_rare, const Expr& usual,
                     const std::function<Expr()>& rare) const;
  Expr combine(Combiner combiner, const Expr& a, const Expr& b) const;
  Expr spread(const Expr& value, int lanes) const;
  Expr convert(DType dtype, const Expr& value) const;
  Expr reinterpret(DType dtype, const Expr& value) const;

  /// Between the register type and the storage type of `dtype`.
  Expr to_storage(DType dtype, const Expr& value) const;
  Expr from_storage(DType dtype, const Expr& stored) const;

 private:
  Expr plain(Op op, const Expr& a, const Expr& b) const;
  Expr float_extreme(Op op, const Expr& a, const Expr& b) const;
  Expr float_power(const Expr& a, const Expr& b) const;
  Expr float_modulo(const Expr& a, const Expr& b) const;
  Expr round_to_odd(const Expr& value) const;
  Expr saturate(DType dtype, const Expr& value) const;

  LoopBuilder& builder_;
};

}  // namespace hone
