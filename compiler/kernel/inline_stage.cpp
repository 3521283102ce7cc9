#include <algorithm>

#include "compiler/kernel/kernel.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// Whether a 16-bit float may be carried with more precision than a stored one has.
bool may_be_unrounded(const Expr& value) {
  if (!is_half(value->dtype)) return false;
  constexpr Op exact[] = {Op::constant, Op::load, Op::cast, Op::bitcast};
  constexpr Op choices[] = {Op::select, Op::min, Op::max, Op::neg, Op::abs};
  if (std::ranges::count(exact, value->op) > 0) return false;
  return std::ranges::count(choices, value->op) == 0 || value->depth > 8 ||
         std::ranges::any_of(value->args, may_be_unrounded);
}

bool is_load_of(const std::string& tensor, const Expr& expr) {
  return expr->op == Op::load && expr->name == tensor;
}

struct Readers {
  int stages = 0;
  int operands = 0;  ///< The places in expressions where it is read.
  bool any_has_tuple = false;
};

/// The kernel's caller counts as a reader of an output.
Readers readers_of(const Kernel& kernel, const std::string& tensor) {
  const int caller = kernel.is_output(tensor) ? 1 : 0;
  Readers readers{caller, caller};
  const auto reads = [&](const Expr& expr) { return is_load_of(tensor, expr); };
  for (const Stage& stage : kernel.stages) {
    int64_t operands = 0;
    for (const Expr& expr : stage.expressions()) {
      operands += reads(expr) ? 1 : 0;
      for_each_node(
          expr, [&](const Expr& node) { operands += std::ranges::count_if(node->args, reads); });
    }
    readers.stages += operands > 0 ? 1 : 0;
    readers.any_has_tuple |= operands > 0 && stage.combiner == Combiner::tuple;
    readers.operands += static_cast<int>(operands);
  }
  return readers;
}

}  // namespace

Expr as_stored(const Expr& value) {
  const DType dtype = value->dtype;
  if (is_half(dtype)) return cast(dtype, cast(DType::f32, value));
  return bitcast(dtype, bitcast(dtype == DType::f64 ? DType::u64 : DType::u32, value));
}

// All readers must see one value. One stage might store a 16-bit float that another keeps wide, and
// a sum would fuse with a product, skipping the rounding that the product's other readers see.
// A reduction with its own combiner may compare its terms, and rounding decides which of them tie.
Kernel inline_stage(const Kernel& kernel, const std::string& name) {
  const Stage* inlined = kernel.find_stage(name);
  HONE_CHECK(inlined != nullptr && inlined->kind == Stage::Kind::map);
  Expr value = inlined->value;
  if (may_be_unrounded(value)) {
    const Readers readers = readers_of(kernel, name);
    if (readers.stages > 1 || readers.any_has_tuple) value = as_stored(value);
  }
  const bool is_shared_product =
      value->op == Op::mul && is_float(value->dtype) && readers_of(kernel, name).operands > 1;
  if (is_shared_product && is_half(value->dtype)) value = as_stored(value);

  const auto keep_from_fusing = [&](const Expr& node) {
    if (node->op != Op::add) return node;
    std::vector<Expr> terms = node->args;
    for (Expr& term : terms) term = is_load_of(name, term) ? as_stored(term) : term;
    return node.with_args(std::move(terms));
  };
  const auto replace_load = [&](const Expr& node) {
    if (!is_load_of(name, node)) return node;
    Bindings indices;
    for (size_t i = 0; i < inlined->axes.size(); ++i)
      indices.emplace(inlined->axes[i].name, node[i]);
    return substitute(value, indices);
  };
  const bool may_fuse = is_shared_product && value->op == Op::mul;
  Kernel result{kernel.name, kernel.inputs, {}, kernel.outputs};
  for (const Stage& stage : kernel.stages) {
    if (stage.name == name && !kernel.is_output(name)) continue;
    result.stages.push_back(stage.with_expressions([&](const Expr& expr) {
      return rewrite(may_fuse ? rewrite(expr, keep_from_fusing) : expr, replace_load);
    }));
  }
  return result;
}

}  // namespace hone
