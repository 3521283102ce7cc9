#include "compiler/passes/merge_products.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/passes/access.h"
#include "compiler/passes/dataflow.h"
#include "compiler/passes/reindex.h"

namespace hone {
namespace {

/// Each part adds a case to the choice of every joined weight.
constexpr size_t most_parts = 8;

const Kernel& kernel_of(const Node& node) { return std::get<KernelCall>(node.operation).kernel; }

/// A call that multiplies one tensor by weights. Its columns are the last axis of its result.
struct Part {
  const Node* call;
  std::vector<size_t>
      data;  ///< The inputs that are not constant: the tensor, or its codes and scales.
  const Stage* product;
  const Stage* epilogue;  ///< May be null.

  const Value& result() const { return call->results[0]; }
  int64_t columns() const { return product->axes.back().extent->integer; }

  std::vector<std::string> data_args() const {
    std::vector<std::string> args;
    for (const size_t input : data) args.push_back(call->args[input]);
    return args;
  }
};

/// Whether only the product reads `input`, and reads the same for each of its columns.
bool is_shared_by_columns(const Kernel& kernel, const std::string& input, const Stage& product) {
  return std::ranges::all_of(accesses_to(kernel, input), [&](const StageLoad& read) {
    return read.stage == &product && !variables_of(read.load).contains(product.axes.back().name);
  });
}

std::optional<Part> as_part(const Node& node, int64_t alignment) {
  const auto* call = std::get_if<KernelCall>(&node.operation);
  if (call == nullptr || node.results.size() != 1) return std::nullopt;
  const Kernel& kernel = call->kernel;
  const std::vector<const Stage*> sums = combining_stages(kernel);
  if (sums.size() != 1 || !sums_products(*sums[0]) || sums[0]->axes.empty()) return std::nullopt;
  const Stage* product = sums[0];
  const Stage* last = kernel.find_stage(kernel.outputs[0]);
  Part part{&node, {}, product, last == product ? nullptr : last};
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    if (kernel.inputs[i].is_constant) continue;
    if (!is_shared_by_columns(kernel, kernel.inputs[i].name, *product)) return std::nullopt;
    part.data.push_back(i);
  }
  if (last != product) {
    const std::optional<StageLoad> sum = sole_access(kernel, product->name);
    if (!sum || sum->stage != last || !is_identity(*sum, product->type().shape))
      return std::nullopt;
  }
  const size_t tensors = kernel.stages.size() + kernel.inputs.size() - part.data.size();
  const int64_t bytes = product->axes.back().extent.as_integer().value_or(0) *
                        static_cast<int64_t>(byte_size(last->value->dtype));
  if (tensors - constant_tensors(kernel).size() != (last == product ? 1U : 2U) ||
      part.data.empty() || part.data.size() == kernel.inputs.size() || bytes == 0 ||
      bytes % alignment != 0) {
    return std::nullopt;
  }
  return part;
}

bool have_same_rows(const Part& a, const Part& b) {
  return a.data_args() == b.data_args() &&
         std::ranges::equal(a.product->axes.begin(), a.product->axes.end() - 1,
                            b.product->axes.begin(), b.product->axes.end() - 1, {}, &Axis::extent,
                            &Axis::extent) &&
         std::ranges::equal(a.product->inner_axes, b.product->inner_axes, {}, &Axis::extent,
                            &Axis::extent) &&
         a.product->value->dtype == b.product->value->dtype;
}

/// Whether the term takes its weights out of words of codes.
bool decodes(const Expr& term) {
  bool found = false;
  for_each_node(term, [&](const Expr& node) {
    found = found || (node->op == Op::load && node->dtype == DType::u32);
  });
  return found;
}

/// Builds the call that computes all the parts.
class Joiner {
 public:
  explicit Joiner(const std::vector<Part>& parts)
      : args_(parts[0].data_args()), sum_(*parts[0].product), is_encoded_(decodes(sum_.value)) {
    const Kernel& first = kernel_of(*parts[0].call);
    kernel_.name = first.name + "_merged";
    for (const size_t input : parts[0].data)
      kernel_.inputs.push_back({names_.fresh("x"), first.inputs[input].type});
    sum_.name = names_.fresh("acc");
    for (const Part& part : parts) add(part);
    sum_.axes.back().extent = ends_.back();
  }

  /// Nothing if the parts compute in ways that are too different. The call has no results yet.
  std::optional<Node> finish() && {
    const std::optional<Expr> term = join(terms_, all_axes(sum_));
    const std::optional<Expr> epilogue = join(epilogues_, sum_.axes);
    if (!term || !epilogue || (*term)->op != Op::mul) return std::nullopt;
    sum_.value = *term;
    kernel_.stages.push_back(sum_);
    if (*epilogue != total()) kernel_.stages.push_back({names_.fresh("y"), sum_.axes, *epilogue});
    kernel_.outputs = {kernel_.stages.back().name};
    return Node{KernelCall{simplify(kernel_)}, args_};
  }

 private:
  Expr total() const { return load(sum_.name, sum_.value->dtype, variables_for(sum_.axes)); }
  Expr column() const { return variable(sum_.axes.back().name); }

  /// Takes over the part's constants, and restates its formulas in the whole's names and axes.
  void add(const Part& part) {
    const Kernel& own = kernel_of(*part.call);
    Renaming names{{part.product->name, sum_.name}};
    for (size_t i = 0; i < part.data.size(); ++i)
      names.emplace(own.inputs[part.data[i]].name, kernel_.inputs[i].name);
    for (size_t i = 0; i < own.inputs.size(); ++i) {
      if (!own.inputs[i].is_constant) continue;
      const std::string& name = names[own.inputs[i].name] = names_.fresh(own.inputs[i].name);
      kernel_.inputs.push_back({name, own.inputs[i].type, true});
      args_.push_back(part.call->args[i]);
    }
    for (const Stage& stage : own.stages) {
      if (&stage == part.product || &stage == part.epilogue) continue;
      Stage& constant = kernel_.stages.emplace_back(
          stage.with_expressions([&](const Expr& expr) { return rename_tensors(expr, names); }));
      constant.name = names[stage.name] = names_.fresh(stage.name);
    }
    const int64_t start = ends_.empty() ? 0 : ends_.back();
    const auto restate = [&](const Stage& stage) {
      const std::vector<Axis> from = all_axes(stage);
      const std::vector<Expr> to = variables_for(all_axes(sum_));
      Bindings place;
      for (size_t i = 0; i < from.size(); ++i) place.emplace(from[i].name, to[i]);
      place.at(stage.axes.back().name) = column() - start;
      return rewrite(substitute(rename_tensors(stage.value, names), place), [&](const Expr& node) {
        return node->op == Op::load && node->name == sum_.name ? total() : node;
      });
    };
    terms_.push_back(restate(*part.product));
    epilogues_.push_back(part.epilogue == nullptr ? total() : restate(*part.epilogue));
    ends_.push_back(start + part.columns());
  }

  bool is_constant(const Expr& expr) const {
    return std::ranges::none_of(loads_of(expr), [&](const Expr& loaded) {
      const Input* input = kernel_.find_input(loaded->name);
      return loaded->name == sum_.name || (input != nullptr && !input->is_constant);
    });
  }

  bool applies_constant(Op op, const Expr& expr) const {
    return expr->op == op && is_float(expr->dtype) && is_constant(expr[0]) != is_constant(expr[1]);
  }

  /// One expression that equals each of `cases` in that part's columns.
  std::optional<Expr> join(const std::vector<Expr>& cases, const std::vector<Axis>& axes) {
    const Expr& first = cases[0];
    const auto all = [&](const auto& test) { return std::ranges::all_of(cases, test); };
    if (all([&](const Expr& e) { return e == first; })) return first;
    if (!all([&](const Expr& e) { return e->dtype == first->dtype && !is_unwieldy(e); }))
      return std::nullopt;
    const bool are_alike = all([&](const Expr& e) { return e->op == first->op; });
    if (all([&](const Expr& e) { return is_constant(e); })) {
      if (are_alike && first->op == Op::load) return join_tensors(cases, axes);
      // Weights are joined before they are decoded or widened.
      if (!are_alike || first->args.empty() || (!is_encoded_ && first->op != Op::cast))
        return choose_by_column(cases, axes);
    }
    for (const Op op : {Op::mul, Op::add}) {
      if (std::ranges::any_of(cases, [&](const Expr& e) { return applies_constant(op, e); }))
        return join_with_constants(op, cases, axes);
    }
    // What a select guards may be out of bounds elsewhere.
    if (!are_alike || first->op == Op::load || first->op == Op::select) return std::nullopt;
    std::vector<Expr> args;
    for (size_t i = 0; i < first->args.size(); ++i) {
      std::vector<Expr> operands;
      for (const Expr& expr : cases) operands.push_back(expr[i]);
      const std::optional<Expr> joined = join(operands, axes);
      if (!joined) return std::nullopt;
      args.push_back(*joined);
    }
    return first.with_args(std::move(args));
  }

  /// Joins cases of which some apply `op` to a constant. The others get one that changes nothing.
  std::optional<Expr> join_with_constants(Op op, const std::vector<Expr>& cases,
                                          const std::vector<Axis>& axes) {
    const DType dtype = cases[0]->dtype;
    std::vector<Expr> rest = cases;
    std::vector<Expr> constants(cases.size(), float_constant(dtype, op == Op::mul ? 1 : -0.0));
    for (size_t i = 0; i < cases.size(); ++i) {
      if (!applies_constant(op, cases[i])) continue;
      const size_t side = is_constant(cases[i][0]) ? 0 : 1;
      constants[i] = cases[i][side];
      rest[i] = cases[i][1 - side];
    }
    const std::optional<Expr> left = join(rest, axes);
    const std::optional<Expr> right = left ? join(constants, axes) : std::nullopt;
    return right ? std::optional(binary(op, *left, *right)) : std::nullopt;
  }

  /// Joins loads. Where all read a dimension at one place, the whole dimension is joined, so that
  /// the words of a block stay one tensor.
  std::optional<Expr> join_tensors(std::vector<Expr> loads, std::vector<Axis> axes) {
    const Expr first = loads[0];
    NameSupply names;
    for (const std::string& size : sizes_of(kernel_)) names.reserve(size);
    for (const Axis& axis : axes) names.reserve(axis.name);
    Bindings places;
    for (size_t d = 0; is_encoded_ && d < first->args.size(); ++d) {
      const Expr extent = kernel_.type_of(first->name).shape[d];
      const auto is_alike = [&](const Expr& e) {
        return e->args.size() == first->args.size() && e[d] == first[d] &&
               kernel_.type_of(e->name).shape[d] == extent;
      };
      if (first[d]->op != Op::constant || extent == 1 || !std::ranges::all_of(loads, is_alike))
        continue;
      axes.push_back({names.fresh("place"), extent});
      places.emplace(axes.back().name, first[d]);
      for (Expr& each : loads) {
        std::vector<Expr> indices = each->args;
        indices[d] = variable(axes.back().name);
        each = each.with_args(std::move(indices));
      }
    }
    const std::optional<Expr> joined = choose_by_column(loads, axes);
    return joined ? std::optional(substitute(*joined, places)) : std::nullopt;
  }

  std::optional<Expr> choose_by_column(const std::vector<Expr>& cases,
                                       const std::vector<Axis>& axes) {
    Expr value = cases.back();
    for (size_t i = cases.size() - 1; i-- > 0;)
      value = select(less(column(), ends_[i]), cases[i], value);
    std::optional<Stage> stage = stage_for_part(value, {.axes = axes});
    if (!stage) return std::nullopt;
    if (loads_of(value).empty()) return value;
    auto known = std::ranges::find(kernel_.stages, value, &Stage::value);
    if (known == kernel_.stages.end()) {
      stage->name = names_.fresh("joined");
      known = kernel_.stages.insert(known, *stage);
    }
    return load(known->name, value->dtype, variables_for(known->axes));
  }

  Kernel kernel_;
  std::vector<std::string> args_;
  NameSupply names_;
  Stage sum_;
  bool is_encoded_;
  std::vector<Expr> terms_;  ///< These three have an entry for each part.
  std::vector<Expr> epilogues_;
  std::vector<int64_t> ends_;
};

/// Where a part's result lies in the whole.
struct Slice {
  Value whole;
  Shape shape;
  int64_t start = 0;

  /// The kernel reading its `input`, which is the part under any shape, from the whole.
  Kernel read_by(const Kernel& kernel, size_t input) const {
    return simplify(
        reshape_input(kernel, input, whole.type.shape, [&](const std::vector<Expr>& indices) {
          std::vector<Expr> place = reindex(indices, kernel.inputs[input].type.shape, shape);
          place.back() = place.back() + start;
          return place;
        }));
  }
};

/// Whether the kernel can index its `input` in the shape of `part` with no new division.
bool can_read_as(const Kernel& kernel, size_t input, const Value& part) {
  const std::string& name = kernel.inputs[input].name;
  const Shape& shape = part.type.shape;
  if (element_count(kernel.inputs[input].type.shape) != element_count(shape) ||
      element_count(shape) == 0 ||
      std::ranges::any_of(accesses_to(kernel, name), is_indirect, &StageLoad::load)) {
    return false;
  }
  const auto irregular = [&](const Kernel& reader) {
    return std::ranges::count(accesses_to(reader, name), false, is_affine);
  };
  return irregular(Slice{part, shape}.read_by(kernel, input)) <= irregular(kernel);
}

/// The parts whose readers could all read them from a wider tensor.
std::vector<Part> parts_of(const Block& block, const Aliases& aliases, int64_t alignment) {
  std::vector<Part> parts;
  std::map<std::vector<std::string>, int> siblings;
  for (const Node& node : block.nodes) {
    const std::optional<Part> part = as_part(node, alignment);
    if (!part || aliases.is_pinned(part->result().name)) continue;
    parts.push_back(*part);
    ++siblings[part->data_args()];
  }
  std::map<std::string, const Value*> movable;
  for (const Part& part : parts) {
    if (siblings[part.data_args()] > 1) movable[part.result().name] = &part.result();
  }
  for (const Node& node : block.nodes) {
    const auto* call = std::get_if<KernelCall>(&node.operation);
    for (size_t i = 0; call != nullptr && i < node.args.size(); ++i) {
      const auto found = movable.find(aliases.root(node.args[i]));
      if (found != movable.end() && !can_read_as(call->kernel, i, *found->second))
        movable.erase(found);
    }
  }
  std::erase_if(parts, [&](const Part& part) { return !movable.contains(part.result().name); });
  return parts;
}

/// Puts each part into the first group that it can join.
std::vector<std::vector<Part>> groups_of(const std::vector<Part>& parts) {
  std::vector<std::vector<Part>> groups;
  for (const Part& part : parts) {
    const auto takes_part = [&](const std::vector<Part>& group) {
      if (group.size() == most_parts || !have_same_rows(group[0], part)) return false;
      std::vector<Part> larger = group;
      larger.push_back(part);
      return Joiner(larger).finish().has_value();
    };
    const auto group = std::ranges::find_if(groups, takes_part);
    (group == groups.end() ? groups.emplace_back() : *group).push_back(part);
  }
  std::erase_if(groups, [](const std::vector<Part>& group) { return group.size() == 1; });
  return groups;
}

Block merge_in_block(Block block, int64_t alignment, NameSupply& names) {
  const Aliases aliases(block);
  std::map<const Node*, Node> wholes;  // By the first part, which each goes before.
  std::map<std::string, Slice> slices;
  for (const std::vector<Part>& group : groups_of(parts_of(block, aliases, alignment))) {
    Node whole = Joiner(group).finish().value();
    const Kernel& kernel = kernel_of(whole);
    whole.results = {{names.fresh(group[0].result().name), kernel.type_of(kernel.outputs[0])}};
    int64_t start = 0;
    for (const Part& part : group) {
      slices.emplace(part.result().name, Slice{whole.results[0], part.result().type.shape, start});
      start += part.columns();
    }
    wholes.emplace(group[0].call, std::move(whole));
  }
  if (wholes.empty()) return block;

  std::vector<Node> nodes;
  for (Node& node : block.nodes) {
    if (const auto whole = wholes.find(&node); whole != wholes.end())
      nodes.push_back(std::move(whole->second));
    nodes.push_back(std::move(node));
  }
  for (Node& node : nodes) {
    auto* call = std::get_if<KernelCall>(&node.operation);
    for (size_t i = 0; call != nullptr && i < node.args.size(); ++i) {
      const auto slice = slices.find(aliases.root(node.args[i]));
      if (slice == slices.end()) continue;
      call->kernel = slice->second.read_by(call->kernel, i);
      node.args[i] = slice->second.whole.name;
    }
  }
  // A later part's weights are now needed sooner.
  std::ranges::stable_partition(
      nodes, [](const Node& node) { return std::holds_alternative<Constant>(node.operation); });
  return {std::move(nodes), std::move(block.results)};
}

}  // namespace

Function merge_products(const Function& function, int64_t alignment) {
  NameSupply names = value_name_supply(function);
  return with_blocks(
      function, [&](Block block) { return merge_in_block(std::move(block), alignment, names); });
}

}  // namespace hone
