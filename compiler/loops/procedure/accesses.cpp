#include <algorithm>

#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/procedure/values.h"
#include "runtime/base/error.h"

namespace hone::procedure {

std::optional<Expr> Values::require(const std::optional<Expr>& outside) {
  if (!outside) return std::nullopt;
  fail_if(*outside);
  return is_gpu_ ? std::optional(math_.apply(Op::bit_not, *outside)) : std::nullopt;
}

Values::Place Values::locate(const Expr& access) {
  if (access->op != Op::load) return locate_flat(access);
  Place place{&arrays_.at(access->name)};
  Expr flat = 0;
  for (size_t axis = 0; axis < access->args.size(); ++axis) {
    const Expr index = term(access[axis]);
    const Expr& extent = place.array->shape[axis];
    place.guard = both(place.guard, require(indices_.outside(index, extent)));
    flat = flat * extent + index;
  }
  flat = Polynomial(flat + place.array->start).to_expr();
  place.guard = both(place.guard, arm_);
  if (indices_.is_row(flat)) {
    place.lanes = indices_.lanes();
    place.index = indices_.emit_address(flat);
  } else if (indices_.varies(flat) || (place.guard && (*place.guard)->lanes > 1)) {
    place.lanes = std::max(indices_.lanes(), place.guard.value_or(0)->lanes);
    place.index = math_.spread(indices_.emit(flat), place.lanes);
  } else {
    place.index = indices_.emit_address(flat);
  }
  if (place.lanes > 1) place.guard = both(place.guard, lanes_);
  return place;
}

Values::Place Values::locate_flat(const Expr& access) {
  Place place{&arrays_.at(access->name), 0, access->lanes};
  const Expr count = element_count(place.array->shape);
  const Expr first =
      access->op == Op::gather ? indices_.unknown(value(access[0])) : term(access[0]);
  const Expr index = first + place.array->start;
  place.index = access->op == Op::gather ? indices_.emit(index) : indices_.emit_address(index);
  const auto check = [&](const std::optional<Expr>& outside) {
    place.guard = both(place.guard, require(outside));
  };
  const auto check_row = [&] {
    place.guard = arm_;
    std::optional<Expr> outside = indices_.outside(first, count);
    if (access->op == Op::gather || place.lanes == 1) return check(outside);
    if (const std::optional<Expr> end = indices_.outside(first + (place.lanes - 1), count))
      outside = outside ? math_.apply(Op::bit_or, *outside, *end) : end;
    const Polynomial sum(first);
    const auto divides = [&](const Polynomial::Term& each) {
      return each.coefficient % place.lanes == 0;
    };
    if (is_gpu_ &&
        (sum.constant() % place.lanes != 0 || !std::ranges::all_of(sum.terms(), divides)))
      check(indices_.emit(not_equal(first % place.lanes, 0)));
    if (!outside || !arm_ || (*arm_)->lanes == 1) return check(outside);
    // The mask may leave out just the lanes that are past the end.
    builder_.add({Branch{*outside, builder_.collect([&] {
                           const Expr each = math_.apply(Op::add, indices_.emit(first),
                                                         lane_index(DType::i64, place.lanes));
                           require(indices_.outside(indices_.unknown(each), count));
                         })}});
  };
  within(access[1], true, [&] { within(access->args.back(), true, check_row); });
  if (place.guard && (*place.guard)->lanes != 1 && (*place.guard)->lanes != place.lanes)
    throw InputError("a select of vectors cannot guard an access of other lanes");
  return place;
}

Expr Values::read_at(const Expr& access) {
  const auto [array, index, lanes, guard] = locate(access);
  const auto row = [&](const Expr& start, const Guard& parts) {
    return read(array->buffer, array->stored_as, lanes, start, parts);
  };
  Expr found;
  if (index->lanes > 1) {
    found = gather(array->buffer, array->stored_as, index,
                   math_.spread(guard.value_or(boolean(true)), lanes));
  } else if (guard && (*guard)->lanes > 1) {
    found = row(index, {.vector = guard});
  } else {  // Every buffer of a GPU's has a first vector.
    found = guard && is_gpu_ ? row(math_.choose(*guard, index, 0), {}) : row(index, {guard});
  }
  found = array->is_input ? builder_.bind(found) : builder_.snapshot(found);
  if (guard && is_gpu_ && access->op == Op::read && lanes == 1)
    found = math_.choose(*guard, found, integer_constant(found->dtype, 0));
  return is_half(access->dtype) ? math_.from_storage(access->dtype, found)
                                : math_.convert(access->dtype, found);
}

void Values::write_at(const Expr& access, const Expr& value) {
  auto [array, index, lanes, guard] = locate(access);
  if (value->lanes > lanes) {  // Lanes write in order, so the last one wins.
    lanes = value->lanes;
    index = math_.spread(builder_.bind(index), lanes);
    guard = both(guard, lanes_);
  }
  const Expr stored = is_half(access->dtype) ? math_.to_storage(access->dtype, value)
                                             : math_.convert(array->stored_as, value);
  const bool is_masked = guard && (*guard)->lanes > 1;
  const Write write{array->buffer, index, math_.spread(stored, lanes),
                    is_masked ? guard : std::nullopt};
  builder_.add(guard && !is_masked ? Statement{Branch{*guard, {{write}}}} : Statement{write});
}

}  // namespace hone::procedure
