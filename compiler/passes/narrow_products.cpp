#include "compiler/passes/narrow_products.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/text.h"
#include "compiler/passes/access.h"
#include "compiler/passes/dataflow.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/inline_stages.h"
#include "compiler/passes/quantize_product.h"

namespace hone {
namespace {

/// A stage that rounds all of `tensor`.
Stage rounding_of(const std::string& tensor, const Shape& shape, std::string name, DType type) {
  NameSupply names;
  for (const std::string& size : sizes_of({.inputs = {{tensor, {type, shape}}}}))
    names.reserve(size);
  std::vector<Axis> axes;
  for (const Expr& extent : shape)
    axes.push_back({names.fresh("i" + std::to_string(axes.size())), extent});
  return {std::move(name), axes, cast(type, load(tensor, DType::f32, variables_for(axes)))};
}

/// Whether it is a load, or a number, or a choice among those by position.
bool only_moves(const Expr& value) {
  if (value->op == Op::load) return !is_indirect(value);
  return value->op == Op::constant || (value->op == Op::select && loads_of(value[0]).empty() &&
                                       only_moves(value[1]) && only_moves(value[2]));
}

/// The nodes of a block so far, and the narrow copies among them.
class Copies {
 public:
  Copies(const Block& block, const std::map<std::string, Value>& values, NameSupply& names)
      : aliases_(block), values_(values), names_(names) {}

  void add(Node node) { nodes_.push_back(std::move(node)); }

  /// The results of `kernel` on `argument`, which is called only the first time.
  std::vector<Value> call(const Kernel& kernel, const std::string& argument) {
    const auto [entry, is_new] = calls_.try_emplace({argument, to_text(kernel)});
    if (!is_new) return entry->second;
    for (const std::string& output : kernel.outputs)
      entry->second.push_back({names_.fresh(argument + "_" + output), kernel.type_of(output)});
    add({KernelCall{kernel}, {argument}, entry->second});
    return entry->second;
  }

  /// It is rounded before any reshape, so that the kernel which makes it can take that over.
  Value rounded(const std::string& value, DType type) {
    const Value& root = values_.at(aliases_.root(value));
    const std::string name(to_string(type));
    const Stage stage = rounding_of("x", root.type.shape, name, type);
    Value copy = call(simplify({"round", {{"x", root.type}}, {stage}, {name}}), root.name)[0];
    rounded_.emplace(root.name, copy.name);
    if (root.name == value) return copy;
    Value reshaped{names_.fresh(value + "_" + name), {type, values_.at(value).type.shape}};
    add({Reshape{}, {copy.name}, {reshaped}});
    return reshaped;
  }

  /// For each value that was rounded, a copy.
  const Renaming& rounded_values() const { return rounded_; }

  std::vector<Node> take_nodes() { return std::move(nodes_); }

 private:
  Aliases aliases_;
  const std::map<std::string, Value>& values_;
  NameSupply& names_;
  std::vector<Node> nodes_;
  std::map<std::pair<std::string, std::string>, std::vector<Value>> calls_;
  Renaming rounded_;
};

/// Builds a kernel call anew, stage by stage.
class CallNarrower {
 public:
  CallNarrower(Node& node, Copies& copies)
      : node_(node),
        kernel_(std::get<KernelCall>(node.operation).kernel),
        copies_(copies),
        constants_(constant_tensors(kernel_)),
        names_(tensor_name_supply(kernel_)) {}

  /// `forms` has one for each stage.
  void narrow(const std::vector<ProductForm>& forms, DType codes) {
    const std::vector<Stage> stages = std::exchange(kernel_.stages, {});
    for (size_t i = 0; i < stages.size(); ++i) {
      if (forms[i].type == DType::f32) {
        kernel_.stages.push_back(stages[i]);
      } else if (forms[i].type == DType::i8) {
        add_quantized(stages[i], codes);
      } else {
        add_rounded(stages[i], forms[i]);
      }
    }
    kernel_ = inline_stages(kernel_);
  }

 private:
  const std::string& argument_for(const std::string& input) const {
    return node_.args[kernel_.find_input(input) - kernel_.inputs.data()];
  }

  Input input_for(const Value& value) {
    const auto known = std::ranges::find(node_.args, value.name);
    if (known != node_.args.end()) return kernel_.inputs[known - node_.args.begin()];
    node_.args.push_back(value.name);
    return kernel_.inputs.emplace_back(Input{names_.fresh("narrow"), value.type});
  }

  /// `value`, which only moves elements, from rounded copies of the tensors that it reads.
  Expr rounded(const Expr& value, DType type) {
    if (value->op == Op::constant) return float_constant(type, value->real);
    if (value->op == Op::load) return load(rounded_tensor(value->name, type), type, value->args);
    const Expr chosen = rounded(value[1], type);
    return select(value[0], chosen, rounded(value[2], type));
  }

  std::string rounded_tensor(const std::string& tensor, DType type) {
    const Stage* source = kernel_.find_stage(tensor);
    const bool is_constant = constants_.contains(tensor);
    if (source == nullptr && !is_constant)
      return input_for(copies_.rounded(argument_for(tensor), type)).name;
    Stage stage = rounding_of(tensor, kernel_.type_of(tensor).shape, names_.fresh("narrow"), type);
    if (!is_constant && source->kind == Stage::Kind::map && only_moves(source->value)) {
      stage.axes = source->axes;
      stage.value = rounded(Expr(source->value), type);
    }
    return kernel_.stages.emplace_back(std::move(stage)).name;
  }

  void add_rounded(Stage product, const ProductForm& form) {
    std::vector<Expr> factors = product.value->args;
    for (Expr& factor : factors) {
      if (!form.weights_only || constants_.contains(factor->name))
        factor = cast(DType::f32, rounded(factor, form.type));
    }
    product.value = factors[0] * factors[1];
    kernel_.stages.push_back(std::move(product));
  }

  void add_quantized(const Stage& product, DType codes) {
    const size_t weights = constants_.contains(product.value[0]->name) ? 0 : 1;
    const Kernel quantizer = quantizer_for(kernel_, product, weights, codes);
    std::vector<Input> quantized;
    for (const Value& value : copies_.call(quantizer, argument_for(quantizer.inputs[0].name)))
      quantized.push_back(input_for(value));
    for (Stage& stage : quantized_product(kernel_, product, weights, quantized, names_))
      kernel_.stages.push_back(std::move(stage));
  }

  Node& node_;
  Kernel& kernel_;
  Copies& copies_;
  std::set<std::string> constants_;
  NameSupply names_;
};

/// One for each stage of the call. Where a kernel has several regions, the earlier ones are named
/// after their stages too.
std::vector<ProductForm> choose_forms(const Node& node, const Kernel& kernel,
                                      const Precisions& precisions, const Chooser& choose) {
  std::vector<ProductForm> chosen(kernel.stages.size());
  bool is_last = true;
  for (size_t i = kernel.stages.size(); i-- > 0;) {
    std::vector<ProductForm> forms = precisions.narrower_forms(kernel, kernel.stages[i]);
    if (forms.empty()) continue;
    forms.insert(forms.begin(), ProductForm{});
    Region region{Region::Kind::precision, node.results[0].name};
    if (!std::exchange(is_last, false)) region.name += "/" + kernel.stages[i].name;
    for (const ProductForm& form : forms) region.alternatives.push_back(form.name());
    chosen[i] = forms.at(choose(region));
  }
  return chosen;
}

/// A rounded copy that takes the place of a kernel's result takes its name too, since later passes
/// name their regions after values.
Block keep_names(Block block, const Renaming& copies) {
  std::map<std::string, int> uses;
  std::set<std::string> defined;
  for (const std::string& result : block.results) ++uses[result];
  for (const Node& node : block.nodes) {
    for_each_use(node, [&](const std::string& value) { ++uses[value]; });
    for (const Value& result : node.results) defined.insert(result.name);
  }
  Renaming swaps;
  for (const auto& [wide, copy] : copies) {
    if (defined.contains(wide) && defined.contains(copy) && uses[wide] == 1)
      swaps.insert({{wide, copy}, {copy, wide}});
  }
  for (Node& node : block.nodes) {
    for (Value& result : node.results) rename(result.name, swaps);
  }
  rename_uses(block, swaps);
  return block;
}

}  // namespace

Function narrow_products(const Function& function, const Precisions& precisions, DType codes,
                         const Chooser& choose) {
  const std::map<std::string, Value> values = values_of(function);
  NameSupply names = value_name_supply(function);
  Renaming rounded;
  bool has_changed = false;
  const Function narrowed = with_blocks(function, [&](Block block) {
    Copies copies(block, values, names);
    for (Node& node : block.nodes) {
      if (const auto* call = std::get_if<KernelCall>(&node.operation)) {
        const std::vector<ProductForm> forms = choose_forms(node, call->kernel, precisions, choose);
        if (std::ranges::count(forms, DType::f32, &ProductForm::type) < std::ssize(forms)) {
          CallNarrower(node, copies).narrow(forms, codes);
          has_changed = true;
        }
      }
      copies.add(std::move(node));
    }
    rounded.insert(copies.rounded_values().begin(), copies.rounded_values().end());
    return Block{copies.take_nodes(), std::move(block.results)};
  });
  if (!has_changed) return function;
  return with_blocks(remove_dead_code(narrowed),
                     [&](Block block) { return keep_names(std::move(block), rounded); });
}

}  // namespace hone
