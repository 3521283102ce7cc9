#include "compiler/passes/direct_factors.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/passes/access.h"
#include "compiler/passes/inline_stages.h"
#include "compiler/passes/reindex.h"

namespace hone {
namespace {

/// Who makes each value of a block, and how often it is used. The block must keep its length.
class Makers {
 public:
  explicit Makers(Block& block) {
    for (const std::string& result : block.results) ++uses_[result];
    for (Node& node : block.nodes) {
      for_each_use(node, [&](const std::string& value) { ++uses_[value]; });
      if (node.results.size() == 1) nodes_.emplace(node.results[0].name, &node);
    }
  }

  /// The node whose one result is `value`, if it is of that kind.
  template <typename Kind>
  Node* of(const std::string& value) const {
    const auto found = nodes_.find(value);
    const bool matches =
        found != nodes_.end() && std::holds_alternative<Kind>(found->second->operation);
    return matches ? found->second : nullptr;
  }

  bool is_used_once(const std::string& value) const { return uses_.at(value) == 1; }

 private:
  std::map<std::string, Node*> nodes_;
  std::map<std::string, int> uses_;
};

Kernel& kernel_of(Node& node) { return std::get<KernelCall>(node.operation).kernel; }

struct Scaling {
  Expr element;
  double scale;
};

/// Recognises a kernel that only scales a view, perhaps in a wider type than it stores.
std::optional<Scaling> as_scaling(const Kernel& kernel) {
  // Within this range, only a sum near the limits of its type can overflow or underflow anew.
  constexpr double most = 256;
  const Stage& stage = kernel.stages[0];
  const Expr product = is_half(stage.value->dtype) ? unconverted(stage.value) : stage.value;
  if (kernel.stages.size() != 1 || stage.kind != Stage::Kind::map || product->op != Op::mul ||
      !is_float(product->dtype)) {
    return std::nullopt;
  }
  for (const size_t side : {0, 1}) {
    const Expr element = product->dtype == DType::f32 ? unconverted(product[side]) : product[side];
    const Expr& scale = product[1 - side];
    if (element->op == Op::load && element->dtype == stage.value->dtype &&
        is_affine({&stage, element}) && scale->op == Op::constant &&
        std::abs(scale->real) <= most && std::abs(scale->real) >= 1 / most) {
      return Scaling{element, scale->real};
    }
  }
  return std::nullopt;
}

/// The kernel with its sum scaled, if `input` is read only as a factor of that sum's terms.
std::optional<Kernel> with_scaled_sum(Kernel kernel, const std::string& input, double scale) {
  const std::optional<StageLoad> access = sole_access(kernel, input);
  if (!access || is_indirect(access->load) || !sums_products(*access->stage)) return std::nullopt;
  Stage sum = *access->stage;
  const DType dtype = sum.value->dtype;
  const auto is_factor = [&](size_t side) {
    const std::vector<Expr> others = loads_of(sum.value[1 - side]);
    return unconverted(sum.value[side]) == access->load &&
           std::ranges::count(others, access->load) == 0;
  };
  if ((dtype != DType::f32 && dtype != DType::f64) || (!is_factor(0) && !is_factor(1)))
    return std::nullopt;
  const auto place = kernel.stages.begin() + (access->stage - kernel.stages.data());
  sum.name = tensor_name_supply(kernel).fresh("unscaled");
  *place = {place->name, sum.axes,
            load(sum.name, dtype, variables_for(sum.axes)) * float_constant(dtype, scale)};
  kernel.stages.insert(place, sum);
  return inline_stages(kernel);
}

bool views_its_input(const Kernel& kernel) {
  return kernel.inputs.size() == 1 && kernel.stages.size() == 1 && is_view(kernel.stages[0]) &&
         kernel.stages[0].value->op == Op::load;
}

/// Takes over each scale on the way to the argument, through what only this product reads.
void take_scales(Node& product, size_t arg, const Makers& makers) {
  Kernel& kernel = kernel_of(product);
  for (std::string value = product.args[arg]; makers.is_used_once(value);) {
    if (const Node* reshape = makers.of<Reshape>(value)) {
      value = reshape->args[0];
      continue;
    }
    Node* maker = makers.of<KernelCall>(value);
    if (maker == nullptr) return;
    if (const std::optional<Scaling> scaling = as_scaling(kernel_of(*maker))) {
      auto scaled = with_scaled_sum(kernel, kernel.inputs[arg].name, scaling->scale);
      if (!scaled) return;
      kernel = std::move(*scaled);
      kernel_of(*maker).stages[0].value = scaling->element;
    }
    if (!views_its_input(kernel_of(*maker))) return;
    value = maker->args[0];
  }
}

bool differ_only_in_batch(const Shape& a, const Shape& b) {
  return a.size() >= 2 && b.size() >= 2 && std::equal(a.end() - 2, a.end(), b.end() - 2) &&
         element_count(a) == element_count(b) && element_count(a) != 0;
}

/// Replaces a reshape that merges a product's batch axes with the product, in that shape.
void merge_into_product(Node& reshape, const Makers& makers) {
  Node* product = makers.of<KernelCall>(reshape.args[0]);
  if (product == nullptr || !makers.is_used_once(reshape.args[0])) return;
  const Shape& from = product->results[0].type.shape;
  const Shape& to = reshape.results[0].type.shape;
  if (to.size() >= from.size() || !differ_only_in_batch(from, to) ||
      !is_product_of_activations(kernel_of(*product))) {
    return;
  }
  if (std::optional<Kernel> merged = reshape_output(kernel_of(*product), to, Inputs::kept)) {
    reshape.operation = KernelCall{std::move(*merged)};
    reshape.args = product->args;
    reshape.results[0].declared = product->results[0].declared;
  }
}

bool reads_affinely(const Kernel& kernel, const std::string& input) {
  return std::ranges::all_of(accesses_to(kernel, input), is_affine);
}

void read_behind_reshape(Node& product, size_t arg, const Makers& makers,
                         const std::map<std::string, Value>& values) {
  const Node* reshape = makers.of<Reshape>(product.args[arg]);
  if (reshape == nullptr) return;
  Kernel& kernel = kernel_of(product);
  const Input input = kernel.inputs[arg];
  const Value& source = values.at(reshape->args[0]);
  if (!differ_only_in_batch(input.type.shape, source.type.shape) ||
      std::ranges::any_of(accesses_to(kernel, input.name), is_indirect, &StageLoad::load)) {
    return;
  }
  const auto in_source = [&](const std::vector<Expr>& indices) {
    return reindex(indices, input.type.shape, source.type.shape);
  };
  Node* maker = makers.of<KernelCall>(source.name);
  const Kernel* view = maker == nullptr ? nullptr : &kernel_of(*maker);
  if (view != nullptr && views_its_input(*view)) {
    const Stage& stage = view->stages[0];
    const auto in_viewed = [&](const std::vector<Expr>& indices) {
      const std::vector<Expr> at = in_source(indices);
      Bindings place;
      for (size_t dim = 0; dim < at.size(); ++dim) place.emplace(stage.axes[dim].name, at[dim]);
      return substitute(stage.value, place)->args;
    };
    kernel = simplify(
        reshape_input(avoid_sizes_of(*view, kernel), arg, view->inputs[0].type.shape, in_viewed));
    kernel.inputs[arg].is_constant = view->inputs[0].is_constant;
    product.args[arg] = maker->args[0];
  } else if (!reads_affinely(kernel, input.name)) {
    Kernel direct = simplify(reshape_input(kernel, arg, source.type.shape, in_source));
    if (!reads_affinely(direct, input.name)) return;
    kernel = std::move(direct);
    product.args[arg] = source.name;
  }
}

}  // namespace

Function mask_factors(const Function& function) {
  const auto mask = [](Stage& stage) {
    const Expr term = stage.value;
    const Expr zero = integer_constant(term->dtype, 0);
    if (stage.kind != Stage::Kind::reduce || stage.combiner != Combiner::sum ||
        term->op != Op::select || term[1]->op != Op::mul || term[2] != zero ||
        !loads_of(term[0]).empty())
      return;
    const auto masked = [&](const Expr& factor) {
      // Under a widening, the factor keeps the type that a matrix instruction takes.
      const Expr& narrow = factor->op == Op::cast ? factor[0] : factor;
      return cast(factor->dtype, select(term[0], narrow, integer_constant(narrow->dtype, 0)));
    };
    stage.value = masked(term[1][0]) * masked(term[1][1]);
  };
  return with_blocks(function, [&](Block block) {
    for (Node& node : block.nodes) {
      if (auto* call = std::get_if<KernelCall>(&node.operation))
        std::ranges::for_each(call->kernel.stages, mask);
    }
    return block;
  });
}

Function scale_after_products(const Function& function) {
  return with_blocks(function, [](Block block) {
    const Makers makers(block);
    for (Node& node : block.nodes) {
      const auto* call = std::get_if<KernelCall>(&node.operation);
      if (call == nullptr || !sole_contraction(call->kernel)) continue;
      for (size_t i = 0; i < node.args.size(); ++i) take_scales(node, i, makers);
    }
    return block;
  });
}

Function merge_batch_axes(const Function& function) {
  return with_blocks(function, [](Block block) {
    const Makers makers(block);
    for (Node& node : block.nodes) {
      if (std::holds_alternative<Reshape>(node.operation)) merge_into_product(node, makers);
    }
    return block;
  });
}

Function read_through_batches(const Function& function) {
  const std::map<std::string, Value> values = values_of(function);
  return with_blocks(function, [&](Block block) {
    const Makers makers(block);
    for (Node& node : block.nodes) {
      const auto* call = std::get_if<KernelCall>(&node.operation);
      if (call == nullptr || !is_product_of_activations(call->kernel)) continue;
      for (size_t i = 0; i < node.args.size(); ++i) read_behind_reshape(node, i, makers, values);
    }
    return block;
  });
}

}  // namespace hone
