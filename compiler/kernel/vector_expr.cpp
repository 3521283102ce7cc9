#include "compiler/kernel/vector_expr.h"

#include <utility>

#include "runtime/base/error.h"

namespace hone {

Expr fma(const Expr& a, const Expr& b, const Expr& c) {
  HONE_CHECK(a->lanes == b->lanes && a->lanes == c->lanes);
  return Expr({.op = Op::fma, .dtype = a->dtype, .lanes = a->lanes, .args = {a, b, c}});
}

Expr strict_fma(const Expr& a, const Expr& b, const Expr& c) {
  return Expr(
      {.op = Op::fma, .dtype = a->dtype, .lanes = a->lanes, .integer = 1, .args = {a, b, c}});
}

Expr scale(const Expr& value, const Expr& exponent) {
  HONE_CHECK(value->lanes == exponent->lanes);
  return Expr({.op = Op::shift_left,
               .dtype = value->dtype,
               .lanes = value->lanes,
               .args = {value, exponent}});
}

Expr regroup(DType dtype, const Expr& value) {
  const int64_t bytes = value->lanes * byte_size(value->dtype);
  HONE_CHECK(bytes % byte_size(dtype) == 0);
  return Expr({.op = Op::bitcast,
               .dtype = dtype,
               .lanes = static_cast<int>(bytes / byte_size(dtype)),
               .args = {value}});
}

Expr intrinsic(std::string name, DType dtype, int lanes, std::vector<Expr> arguments) {
  return Expr({.op = Op::intrinsic,
               .dtype = dtype,
               .lanes = lanes,
               .name = std::move(name),
               .args = std::move(arguments)});
}

Expr broadcast(const Expr& value, int lanes) {
  if (value->lanes == lanes) return value;
  HONE_CHECK(value->lanes == 1);
  return Expr({.op = Op::broadcast, .dtype = value->dtype, .lanes = lanes, .args = {value}});
}

Expr lane_index(DType dtype, int lanes) {
  return Expr({.op = Op::lane_index, .dtype = dtype, .lanes = lanes});
}

Expr shuffle_lanes(const Expr& a, const Expr& b, const std::vector<int>& pattern) {
  HONE_CHECK(a->lanes == b->lanes && a->lanes > 1);
  std::vector<Expr> args{a, b};
  args.insert(args.end(), pattern.begin(), pattern.end());
  return Expr({.op = Op::shuffle,
               .dtype = a->dtype,
               .lanes = static_cast<int>(pattern.size()),
               .args = std::move(args)});
}

Expr read(std::string buffer, DType dtype, int lanes, const Expr& index, const Guard& guard) {
  HONE_CHECK(index->lanes == 1);
  return Expr({.op = Op::read,
               .dtype = dtype,
               .lanes = lanes,
               .name = std::move(buffer),
               .args = {index, guard.scalar.value_or(boolean(true)),
                        guard.vector.value_or(boolean(true))}});
}

Expr gather(std::string buffer, DType dtype, const Expr& indices, const Expr& mask) {
  HONE_CHECK(indices->lanes == mask->lanes);
  return Expr({.op = Op::gather,
               .dtype = dtype,
               .lanes = indices->lanes,
               .name = std::move(buffer),
               .args = {indices, mask}});
}

Expr global_address(std::string buffer, DType dtype, const Expr& index) {
  return Expr({.op = Op::address,
               .dtype = DType::u64,
               .integer = byte_size(dtype),
               .name = std::move(buffer),
               .args = {index}});
}

Expr shared_address(std::string buffer) {
  return Expr({.op = Op::address,
               .dtype = DType::u32,
               .integer = 1,
               .name = std::move(buffer),
               .args = {0}});
}

Expr boolean(bool value) {
  static const Expr yes = integer_constant(DType::boolean, 1);
  static const Expr no = integer_constant(DType::boolean, 0);
  return value ? yes : no;
}

}  // namespace hone
