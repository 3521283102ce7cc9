#include "compiler/schedule/byte_products.h"

#include <algorithm>

namespace hone {

bool sums_byte_products(const Stage& stage) {
  const Expr& term = stage.value;
  const auto is_byte = [](const Expr& factor) {
    return factor->op == Op::cast && factor[0]->op == Op::load &&
           (factor[0]->dtype == DType::u8 || factor[0]->dtype == DType::i8);
  };
  return stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::sum &&
         term->dtype == DType::i32 && term->op == Op::mul &&
         std::ranges::all_of(term->args, is_byte) && term[0][0]->name != term[1][0]->name;
}

}  // namespace hone
