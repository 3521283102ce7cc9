#pragma once

#include <string>
#include <utility>

#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/loop_ir.h"

/// Loops that are written by hand, over `f32` buffers.
namespace hone::small_loops {

inline const Expr n = variable("n");
inline const Expr task = variable("task");
inline const Expr thread = variable("thread");
inline const Expr one = float_constant(DType::f32, 1);

inline Expr named(std::string name, DType dtype = DType::f32, int lanes = 1) {
  return Expr({.op = Op::variable, .dtype = dtype, .lanes = lanes, .name = std::move(name)});
}

inline Expr element(const std::string& buffer, const Expr& index, int lanes = 1) {
  return read(buffer, DType::f32, lanes, index);
}

/// One phase of eight tasks, with the input `x` and the output `y` of `n` elements.
inline LoopKernel on_cpu(Body body) {
  return {{"n"},
          {{"x", Buffer::Scope::input, DType::f32, n}, {"y", Buffer::Scope::output, DType::f32, n}},
          {{task, 8, std::move(body)}}};
}

/// Likewise, with blocks of 32 threads that share a `tile` of 64 elements.
inline LoopKernel on_gpu(Body body) {
  LoopKernel kernel = on_cpu(std::move(body));
  kernel.phases[0].block = {thread, 32, {{"tile", Buffer::Scope::shared, DType::f32, 64}}};
  return kernel;
}

}  // namespace hone::small_loops
