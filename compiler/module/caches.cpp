#include "compiler/module/caches.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "compiler/graph/rename.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/simplify.h"
#include "compiler/loops/layout.h"
#include "compiler/passes/access.h"

namespace hone {
namespace {

/// An input of a kernel call that lies in a cache's memory.
struct Read {
  const KernelCall* call;
  size_t input;
  size_t axis;
};

/// Follows a cache's memory through a function, to see whether its uses allow gaps in it.
class Follower {
 public:
  Follower(const Function& function, const Append& append, const std::vector<Append>& all)
      : function_(function), append_(append), all_(all) {
    const Value& parameter = function.parameters[append.parameter];
    views_.emplace(parameter.name, View{parameter.type.shape, append.axis});
  }

  /// Nothing if some use needs the cache dense.
  std::optional<std::vector<Read>> reads() && {
    if (!follow(function_.body)) return std::nullopt;
    const std::vector<std::string>& results = function_.body.results;
    for (size_t i = 0; i < results.size(); ++i) {
      if (is_in_cache(results[i]) && (i != append_.result || !keeps_its_axis(results[i])))
        return std::nullopt;
    }
    return std::move(reads_);
  }

 private:
  struct View {
    Shape shape;
    size_t axis;
  };

  bool is_in_cache(const std::string& value) const {
    return views_.contains(value) || from_branches_.contains(value);
  }

  bool keeps_its_axis(const std::string& value) const {
    return !views_.contains(value) || views_.at(value).axis == append_.axis;
  }

  bool follow(const Block& block) {
    return std::ranges::all_of(block.nodes, [&](const Node& node) { return follow(node); });
  }

  bool follow(const Node& node) {
    for (size_t i = 0; i < node.args.size(); ++i) {
      if (from_branches_.contains(node.args[i])) return false;
      if (views_.contains(node.args[i]) && !follow_use(node, i, views_.at(node.args[i])))
        return false;
    }
    if (const auto* loop = std::get_if<Repeat>(&node.operation)) {
      const auto is_cache = [&](const std::string& value) { return is_in_cache(value); };
      return follow(loop->body) && std::ranges::none_of(loop->body.results, is_cache);
    }
    const auto* choice = std::get_if<If>(&node.operation);
    if (choice == nullptr) return true;
    for (const Block* branch : {&choice->then_branch, &choice->else_branch}) {
      if (!follow(*branch)) return false;
      for (size_t i = 0; i < node.results.size(); ++i) {
        if (!keeps_its_axis(branch->results[i])) return false;
        if (is_in_cache(branch->results[i])) from_branches_.insert(node.results[i].name);
      }
    }
    return true;
  }

  bool follow_use(const Node& node, size_t arg, const View& view) {
    if (&node == append_.node) {
      views_.emplace(node.results[0].name, View{node.results[0].type.shape, view.axis});
      return arg == append_.input;
    }
    if (std::holds_alternative<Reshape>(node.operation)) {
      const Shape& shape = node.results[0].type.shape;
      const std::optional<size_t> axis = axis_of_rows(view, shape);
      if (axis) views_.emplace(node.results[0].name, View{shape, *axis});
      return axis.has_value();
    }
    const auto* call = std::get_if<KernelCall>(&node.operation);
    if (call == nullptr || call->kernel.procedure ||
        std::ranges::count(all_, &node, &Append::node) > 0)
      return false;
    reads_.push_back({call, arg, view.axis});
    // A rewrite that tiles a window may mix what lies past the edge into its results.
    return std::ranges::none_of(accesses_to(call->kernel, call->kernel.inputs[arg].name),
                                is_window);
  }

  /// The axis of `shape` that runs over the same rows as the view's.
  std::optional<size_t> axis_of_rows(const View& view, const Shape& shape) const {
    // One extent may be written in another way, since the call fails unless the counts agree.
    Shape respelled = view.shape;
    if (shape.size() == respelled.size()) respelled[view.axis] = shape[view.axis];
    if (are_namesakes(function_, respelled, shape)) return view.axis;

    const Shape rows{view.shape[view.axis], dense_layout(view.shape).strides[view.axis]};
    const std::vector<Expr> strides = dense_layout(shape).strides;
    for (size_t d = 0; d < shape.size(); ++d) {
      if (are_namesakes(function_, rows, {shape[d], strides[d]})) return d;
    }
    return std::nullopt;
  }

  const Function& function_;
  const Append& append_;
  const std::vector<Append>& all_;
  std::map<std::string, View> views_;
  std::set<std::string> from_branches_;  ///< These may lie in the cache, or be dense.
  std::vector<Read> reads_;
};

Expr row_bytes(const Append& append) {
  const auto& [dtype, shape] = append.node->results[0].type;
  return simplify(dense_layout(shape).strides[append.axis] * int64_t{byte_size(dtype)});
}

Caches::Write write_of(const Append& append, const std::string& capacity) {
  Kernel kernel = append.call().kernel;
  const Expr past = kernel.inputs[append.input].type.shape[append.axis];
  Stage& stage = *std::ranges::find(kernel.stages, kernel.outputs[0], &Stage::name);
  Axis& axis = stage.axes[append.axis];
  const Expr row = variable(axis.name);
  axis.extent = simplify(axis.extent - past);
  // The test always holds. It gives the kernel the capacity, from which the slot's addresses
  // follow, and it keeps a schedule from merging this axis with the one before.
  stage.value =
      select(less(row, variable(capacity)), substitute(stage.value[2], {{axis.name, row + past}}),
             integer_constant(stage.value->dtype, 0));
  kernel.name += "_in_place";
  std::vector<std::string> args = append.node->args;
  args.erase(args.begin() + static_cast<ptrdiff_t>(append.input));
  kernel.inputs.erase(kernel.inputs.begin() + static_cast<ptrdiff_t>(append.input));
  return {append, {simplify(kernel)}, std::move(args), simplify(past * row_bytes(append))};
}

/// Gives names that are neither a size of the function nor an axis of one of its kernels.
NameSupply size_name_supply(const Function& function) {
  NameSupply names;
  for (const std::string& size : sizes_of(function)) names.reserve(size);
  for_each_node(function.body, [&](const Node& node) {
    const auto* call = std::get_if<KernelCall>(&node.operation);
    if (call == nullptr) return;
    for (const Stage& stage : call->kernel.stages) {
      for (const Axis& axis : all_axes(stage)) names.reserve(axis.name);
    }
  });
  return names;
}

void make_room(const Read& read, NameSupply& names, Caches& caches) {
  Kernel& kernel = caches.readers.try_emplace(read.call, read.call->kernel).first->second;
  Expr& extent = kernel.inputs[read.input].type.shape[read.axis];
  const Expr rows = maximum(variable(caches.capacity) - extent, 0);
  auto spare = std::ranges::find(caches.spares, rows, &Bindings::value_type::second);
  if (spare == caches.spares.end()) spare = caches.spares.emplace(names.fresh("spare"), rows).first;
  extent = simplify(extent + variable(spare->first));
}

const Node* last_needed(const Block& body, const std::vector<Caches::Write>& writes) {
  std::set<std::string> results;
  for (const Caches::Write& write : writes) results.insert(body.results[write.append.result]);
  const auto is_cache = [&](const Value& value) { return results.contains(value.name); };
  for (size_t i = body.nodes.size(); i-- > 0;) {
    const Node& node = body.nodes[i];
    if (std::ranges::any_of(node.results, is_cache)) return &node;
    if (!is_pure(node) && !std::holds_alternative<Require>(node.operation)) break;
  }
  return nullptr;
}

}  // namespace

const Caches::Write* Caches::write_for(const KernelCall& call) const {
  const auto found =
      std::ranges::find(writes, &call, [](const Write& write) { return &write.append.call(); });
  return found == writes.end() ? nullptr : &*found;
}

Caches find_caches(const Program& program, int64_t alignment) {
  const Function* main = find_function(program, "main");
  const std::vector<Append> appends = main ? find_appends(*main) : std::vector<Append>();
  if (appends.empty()) return {};
  NameSupply names = size_name_supply(*main);
  Caches caches{names.fresh("capacity")};
  for (const Append& append : appends) {
    if (std::ranges::count(appends, append.result, &Append::result) > 1 ||
        simplify(row_bytes(append) % alignment) != 0) {
      continue;
    }
    const std::optional<std::vector<Read>> reads = Follower(*main, append, appends).reads();
    if (!reads || reads->empty()) continue;
    caches.writes.push_back(write_of(append, caches.capacity));
    for (const Read& read : *reads) make_room(read, names, caches);
  }
  if (!caches.writes.empty()) caches.last_needed = last_needed(main->body, caches.writes);
  return caches;
}

}  // namespace hone
