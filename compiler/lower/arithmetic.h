#pragma once

#include "compiler/kernel/kernel.h"
#include "compiler/lower/loop_builder.h"

namespace hone {

/// The type that values of `dtype` have in registers, and in buffers.
DType register_type(DType dtype);
DType storage_type(DType dtype);

/// A kernel's operations as loop IR. Operands are in their register types; scalars and vectors may
/// be mixed. Each result is bound to a variable.
class Arithmetic {
 public:
  explicit Arithmetic(LoopBuilder& builder) : builder_(builder) {}

  Expr apply(Op op, const Expr& x) const;
  Expr apply(Op op, const Expr& a, const Expr& b) const;
  Expr multiply_add(const Expr& a, const Expr& b, const Expr& c) const;
  Expr choose(const Expr& condition, const Expr& a, const Expr& b) const;
  Expr combine(Combiner combiner, const Expr& a, const Expr& b) const;
  Expr combine_lanes(Combiner combiner, Expr vector) const;
  Expr spread(const Expr& value, int lanes) const;
  Expr convert(DType dtype, const Expr& value) const;
  Expr reinterpret(DType dtype, const Expr& value) const;

  /// Between the register type and the storage type of `dtype`.
  Expr to_storage(DType dtype, const Expr& value) const;
  Expr from_storage(DType dtype, const Expr& stored) const;

 private:
  Expr plain(Op op, const Expr& a, const Expr& b) const;
  Expr float_extreme(Op op, const Expr& a, const Expr& b) const;
  Expr float_modulo(const Expr& a, const Expr& b) const;
  Expr round_to_odd(const Expr& value) const;
  Expr saturate(DType dtype, const Expr& value) const;

  LoopBuilder& builder_;
};

/// `exp`, `log`, `tanh` or `erf` of an `f32`, to within 3 units in the last place or so. Special
/// values behave as in libm, except that `exp` gives 0 for results below 2.4e-38.
Expr approximate(Op op, const Expr& x, const Arithmetic& math);

}  // namespace hone
