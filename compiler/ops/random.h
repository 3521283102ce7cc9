#pragma once

#include <utility>

#include "compiler/ops/kernel_builder.h"

/// Random numbers as a function of a key and a counter, so that any schedule gives the same ones.
/// The generator is SplitMix64 (Steele, Lea and Flood, 2014). It is not for secrets.
namespace hone::ops {

/// A `u64` key for the stream `number` within that of `key`. Both may be of any integer type.
Expr split_key(const Expr& key, const Expr& number);

/// The numbers of one element. Each call gives another.
class Draws {
 public:
  /// `dtype` is `f32` or `f64`.
  Draws(Expr key, Expr element, DType dtype)
      : key_(std::move(key)), element_(std::move(element)), dtype_(dtype) {}

  Expr uniform();  ///< Above 0, and below 1.
  Expr normal();

 private:
  Expr key_;
  Expr element_;
  DType dtype_;
  int64_t drawn_ = 0;
};

}  // namespace hone::ops
