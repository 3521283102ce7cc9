#include "compiler/graph/interpret.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/interpret.h"
#include "compiler/kernel/sizes.h"
#include "runtime/base/error.h"
#include "runtime/devices/cpu/routines.h"

namespace hone {
namespace {

/// Calls recurse on the machine's stack, at a few kilobytes each.
constexpr int max_call_depth = 1000;

/// A tensor, or else a closure.
struct Object {
  std::optional<Tensor> tensor;
  std::string function;
  std::vector<Object> captured;
};

using Objects = std::vector<Object>;

std::vector<Tensor> tensors_of(const Objects& objects) {
  std::vector<Tensor> tensors;
  for (const Object& object : objects) {
    if (!object.tensor) throw InputError("expected a tensor, but got a closure");
    tensors.push_back(*object.tensor);
  }
  return tensors;
}

Objects objects_of(const std::vector<Tensor>& tensors) {
  Objects objects;
  for (const Tensor& tensor : tensors) objects.push_back({tensor});
  return objects;
}

Tensor row_at(const Tensor& tensor, int64_t index) {
  if (index >= tensor.shape()[0]) throw InputError("a loop has more turns than a tensor has rows");
  Tensor row(tensor.dtype(), {tensor.shape().begin() + 1, tensor.shape().end()});
  const std::span<std::byte> bytes = row.bytes();
  std::ranges::copy(tensor.bytes().subspan(index * bytes.size(), bytes.size()), bytes.begin());
  return row;
}

/// One call of a function.
class Frame {
 public:
  Frame(const Program& program, const HostFunctions& host_functions, int depth)
      : program_(program), host_functions_(host_functions), depth_(depth) {}

  Objects enter(const std::string& name, const Objects& args) {
    const Function* function = find_function(program_, name);
    if (function == nullptr) throw InputError("the program has no function '{}'", name);
    if (depth_ > max_call_depth)
      throw InputError("calls are nested more than {} deep", max_call_depth);
    define(function->parameters, args, "input");
    return run_block(function->body);
  }

 private:
  void define(const std::vector<Value>& values, const Objects& objects, const std::string& what) {
    if (values.size() != objects.size()) {
      throw InputError("expected {} {}s, but got {}", values.size(), what, objects.size());
    }
    std::vector<TensorType> types;
    Objects tensors;
    for (size_t i = 0; i < values.size(); ++i) {
      objects_.insert_or_assign(values[i].name, objects[i]);
      if (values[i].signature) continue;
      types.push_back(values[i].type);
      tensors.push_back(objects[i]);
    }
    match_tensors(types, tensors_of(tensors), what, sizes_);
  }

  Objects find(const std::vector<std::string>& names) const {
    Objects found;
    for (const std::string& name : names) found.push_back(objects_.at(name));
    return found;
  }

  Objects run_block(const Block& block) {
    for (const Node& node : block.nodes) {
      const auto run_operation = [&](const auto& operation) {
        return run(operation, find(node.args), node);
      };
      define(node.results, std::visit(run_operation, node.operation), "result");
    }
    return find(block.results);
  }

  std::vector<Tensor> allocate_results(const Node& node) const {
    std::vector<Tensor> results;
    for (const Value& value : node.results)
      results.emplace_back(value.type.dtype, evaluate_shape(value.type.shape, sizes_));
    return results;
  }

  static Objects run(const Constant& constant, const Objects& /*args*/, const Node& /*node*/) {
    return {{constant.tensor}};
  }

  Objects run(const KernelCall& call, const Objects& args, const Node& /*node*/) const {
    return objects_of(interpret(call.kernel, tensors_of(args), sizes_));
  }

  Objects run(const Reshape& /*reshape*/, const Objects& args, const Node& node) const {
    const Tensor source = tensors_of(args).at(0);
    const Shape& shape = node.results[0].type.shape;
    const int64_t count = evaluate_size(element_count(shape), sizes_);
    if (count != source.element_count())
      throw InputError("cannot reshape {} elements to {}", source.element_count(), count);
    return {{source.reshaped(evaluate_shape(shape, sizes_))}};
  }

  Objects run(const BindSize& bind, const Objects& args, const Node& /*node*/) {
    const int64_t size = tensors_of(args).at(0).get_integer(0);
    if (size < 0) throw InputError("the size '{}' cannot be {}", bind.size, size);
    sizes_.insert_or_assign(bind.size, size);
    return {};
  }

  Objects run(const Require& require, const Objects& /*args*/, const Node& /*node*/) const {
    if (evaluate_size(require.condition, sizes_) == 0) throw InputError("{}", require.message);
    return {};
  }

  Objects run(const If& choice, const Objects& args, const Node& /*node*/) {
    const Bindings outer = sizes_;
    Objects results = run_block(tensors_of(args).at(0).get_integer(0) != 0 ? choice.then_branch
                                                                           : choice.else_branch);
    sizes_ = outer;
    return results;
  }

  Objects run(const Repeat& loop, const Objects& args, const Node& node) {
    const Bindings outer = sizes_;
    const std::vector<Tensor> given = tensors_of(args);
    std::vector<Tensor> values = given;
    std::vector<std::vector<Tensor>> rows(node.results.size());
    for (int64_t turn = 0; turn < evaluate_size(loop.turns, outer); ++turn) {
      if (loop.is_conditional && values[0].get_integer(0) == 0) break;
      for (size_t i = loop.carried; i < given.size(); ++i) values[i] = row_at(given[i], turn);
      define(loop.parameters, objects_of(values), "carried value");
      const std::vector<Tensor> results = tensors_of(run_block(loop.body));
      std::copy_n(results.begin(), loop.carried, values.begin());
      for (size_t i = loop.carried; i < results.size(); ++i) rows[i].push_back(results[i]);
      sizes_ = outer;
    }
    values.erase(values.begin() + static_cast<ptrdiff_t>(loop.carried), values.end());
    for (size_t i = loop.carried; i < rows.size(); ++i)
      values.push_back(stacked(rows[i], row_of(node.results[i]).type));
    return objects_of(values);
  }

  /// With no rows, an extent that only a turn would have given is 0.
  Tensor stacked(const std::vector<Tensor>& rows, const TensorType& row) const {
    std::vector<int64_t> shape{std::ssize(rows)};
    for (size_t d = 0; d < row.shape.size(); ++d) {
      const Expr& extent = row.shape[d];
      const bool is_new = extent->op == Op::variable && !sizes_.contains(extent->name);
      shape.push_back(!rows.empty() ? rows[0].shape()[d]
                      : is_new      ? 0
                                    : evaluate_size(extent, sizes_));
    }
    Tensor all(row.dtype, shape);
    auto place = all.bytes().begin();
    for (const Tensor& each : rows) {
      if (each.shape() != rows[0].shape()) throw InputError("a loop's rows differ in shape");
      place = std::ranges::copy(each.bytes(), place).out;
    }
    return all;
  }

  Objects run(const Call& call, const Objects& args, const Node& /*node*/) const {
    return Frame(program_, host_functions_, depth_ + 1).enter(call.function, args);
  }

  static Objects run(const Closure& closure, const Objects& args, const Node& /*node*/) {
    return {{std::nullopt, closure.function, args}};
  }

  Objects run(const CallClosure& /*call*/, const Objects& args, const Node& node) const {
    Objects all = args.at(0).captured;
    all.insert(all.end(), args.begin() + 1, args.end());
    return run(Call{args[0].function}, all, node);
  }

  Objects run(const HostCall& call, const Objects& args, const Node& node) const {
    const auto found = host_functions_.find(call.name);
    if (found == host_functions_.end()) {
      if (!call.fills_results && node.results.empty()) return {};
      throw InputError("the host has registered no function '{}'", call.name);
    }
    std::vector<Tensor> results =
        call.fills_results ? allocate_results(node) : std::vector<Tensor>();
    found->second(tensors_of(args), results);
    return objects_of(results);
  }

  Objects run(const Sort& sort, const Objects& args, const Node& node) const {
    const std::vector<Tensor> results = allocate_results(node);
    ThreadPool one(1);
    sort_along(tensors_of(args).at(0), sort.axis, sort.descending, results.at(0), results.at(1),
               one);
    return objects_of(results);
  }

  static Objects run(const NonMaxSuppression& suppression, const Objects& args,
                     const Node& /*node*/) {
    const std::vector<Tensor> in = tensors_of(args);
    const SuppressionLimits limits{in.at(2).get_integer(0),
                                   static_cast<float>(in.at(3).get_float(0)),
                                   static_cast<float>(in.at(4).get_float(0))};
    return {{suppress_overlaps(in[0], in[1], limits, suppression.centered)}};
  }

  const Program& program_;
  const HostFunctions& host_functions_;
  int depth_;
  std::map<std::string, Object> objects_;
  Bindings sizes_;
};

}  // namespace

std::vector<Tensor> interpret(const Program& program, const std::vector<Tensor>& inputs,
                              const HostFunctions& host_functions) {
  return tensors_of(Frame(program, host_functions, 0).enter("main", objects_of(inputs)));
}

}  // namespace hone
