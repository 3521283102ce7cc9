#include "runtime/vm/sizes.h"

#include <algorithm>
#include <array>

#include "runtime/base/error.h"

namespace hone::vm {
namespace {

int64_t apply(SizeOp op, int64_t a, int64_t b) {
  int64_t result = 0;
  const auto unless_overflow = [&](bool overflowed) {
    if (overflowed) throw InputError("a size computed from {} and {} is too large", a, b);
    return result;
  };
  switch (op) {
    case SizeOp::add:
      return unless_overflow(__builtin_add_overflow(a, b, &result));
    case SizeOp::sub:
      return unless_overflow(__builtin_sub_overflow(a, b, &result));
    case SizeOp::mul:
      return unless_overflow(__builtin_mul_overflow(a, b, &result));
    case SizeOp::trunc_div:
      if (b == -1) return apply(SizeOp::sub, 0, a);
      return b == 0 ? 0 : a / b;
    case SizeOp::mod:
      result = b == 0 || b == -1 ? 0 : a % b;
      return result != 0 && (result < 0) != (b < 0) ? result + b : result;
    case SizeOp::div:
      return apply(SizeOp::trunc_div, apply(SizeOp::sub, a, apply(SizeOp::mod, a, b)), b);
    case SizeOp::min:
      return std::min(a, b);
    case SizeOp::max:
      return std::max(a, b);
    case SizeOp::equal:
      return a == b ? 1 : 0;
    case SizeOp::less:
      return a < b ? 1 : 0;
    default:
      HONE_UNREACHABLE();
  }
}

}  // namespace

int64_t SizeTable::evaluate(SizeId id, std::span<const int64_t> values) const {
  const SizeNode& node = nodes[id];
  if (node.op == SizeOp::constant) return node.a;
  if (node.op == SizeOp::variable) {
    HONE_CHECK(values[node.a] != unbound);
    return values[node.a];
  }
  return apply(node.op, evaluate(static_cast<SizeId>(node.a), values),
               evaluate(static_cast<SizeId>(node.b), values));
}

bool SizeTable::is_known(SizeId id, std::span<const int64_t> values) const {
  const SizeNode& node = nodes[id];
  if (node.op == SizeOp::constant) return true;
  if (node.op == SizeOp::variable) return values[node.a] != unbound;
  return is_known(static_cast<SizeId>(node.a), values) &&
         is_known(static_cast<SizeId>(node.b), values);
}

std::string SizeTable::to_text(SizeId id) const {
  const SizeNode& node = nodes[id];
  if (node.op == SizeOp::constant) return std::to_string(node.a);
  if (node.op == SizeOp::variable) return variables[node.a];
  constexpr std::array<std::string_view, 10> patterns{
      "({} + {})",         "({} - {})",   "({} * {})",   "({} / {})",  "({} % {})",
      "trunc_div({}, {})", "min({}, {})", "max({}, {})", "({} == {})", "({} < {})"};
  const std::string_view pattern =
      patterns.at(static_cast<int>(node.op) - static_cast<int>(SizeOp::add));
  return fmt::format(fmt::runtime(pattern), to_text(static_cast<SizeId>(node.a)),
                     to_text(static_cast<SizeId>(node.b)));
}

std::string SizeTable::to_text(const Type& type) const {
  std::string extents;
  for (const SizeId extent : type.shape) extents += (extents.empty() ? "" : ", ") + to_text(extent);
  return fmt::format("{}[{}]", to_string(type.dtype), extents);
}

double ratio_between(std::span<const int64_t> first, std::span<const int64_t> second) {
  double product = 1;
  for (size_t i = 0; i < first.size(); ++i) {
    const auto [low, high] = std::minmax(first[i], second[i]);
    product *= static_cast<double>(std::max<int64_t>(high, 1)) /
               static_cast<double>(std::max<int64_t>(low, 1));
  }
  return product;
}

}  // namespace hone::vm
