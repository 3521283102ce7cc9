#include "compiler/kernel/interpret.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "compiler/kernel/evaluate.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/tuple.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.shape());
  for (int64_t i = 0; i < tensor.element_count(); ++i) result.set_float(i, tensor.get_float(i));
  return result;
}

Op op_of(Combiner combiner) {
  if (combiner == Combiner::sum) return Op::add;
  if (combiner == Combiner::prod) return Op::mul;
  return combiner == Combiner::min ? Op::min : Op::max;
}

/// Tuples of accumulators, into which further tuples are merged a batch at a time. So no slot may
/// be given two within one batch.
class TupleSlots {
 public:
  TupleSlots(const TupleCombiner& combiner, int64_t slots) : combiner_(combiner), slots_(slots) {
    Tuple incoming;
    for (const Accumulator& each : combiner.accumulators) {
      const Expr& identity = each.identity;
      const Scalar start = Evaluator(identity, {}, Precision::wide).evaluate({}, 1)[0];
      const Tensor& column =
          held_.emplace_back(add_column(identity->dtype, slots, "slot", held_loads_));
      for (int64_t slot = 0; slot < slots; ++slot) set(column, slot, start);
      incoming_.push_back(add_column(identity->dtype, Evaluator::batch, "position", incoming));
    }
    for (const Expr& merged : combine(combiner, held_loads_, incoming))
      merges_.emplace_back(merged, columns_, Precision::wide);
  }

  /// `value` gives the tuple's member for each accumulator.
  template <typename Value>
  void add(int64_t slot, const Value& value) {
    const auto position = std::ssize(waiting_);
    for (size_t n = 0; n < incoming_.size(); ++n) set(incoming_[n], position, value(n));
    waiting_.push_back(slot);
    if (waiting_.size() == Evaluator::batch) merge_waiting();
  }

  /// Merges each slot into the one that is its number modulo the size of `results`, and writes
  /// those slots' results.
  void finish(const Tensor& results, Precision precision) {
    const int64_t count = results.element_count();
    for (int64_t slot = count; slot < slots_; ++slot) {
      if (slot % count == 0) merge_waiting();
      add(slot % count, [&](size_t n) { return get(held_[n], slot); });
    }
    merge_waiting();
    Evaluator ending(result_of(combiner_, held_loads_), columns_, precision);
    std::vector<int64_t> slots(Evaluator::batch);
    for (int64_t first = 0; first < count; first += Evaluator::batch) {
      const int64_t size = std::min<int64_t>(count - first, Evaluator::batch);
      std::iota(slots.begin(), slots.end(), first);
      const std::vector<Scalar>& values = ending.evaluate({{"slot", slots}}, size);
      for (int64_t i = 0; i < size; ++i) set(results, first + i, values[i]);
    }
  }

 private:
  /// Also appends to `loads` the column's element at the variable `index`.
  Tensor add_column(DType dtype, int64_t length, const std::string& index, Tuple& loads) {
    const std::string name = std::to_string(columns_.size());
    loads.push_back(load(name, dtype, {variable(index)}));
    return columns_.emplace(name, Tensor(is_float(dtype) ? DType::f64 : dtype, {length}))
        .first->second;
  }

  void merge_waiting() {
    std::vector<int64_t> positions(waiting_.size());
    std::iota(positions.begin(), positions.end(), 0);
    const std::map<std::string, std::vector<int64_t>> at{{"slot", waiting_},
                                                         {"position", positions}};
    std::vector<const Scalar*> merged;
    for (Evaluator& merge : merges_) merged.push_back(merge.evaluate(at, positions.size()).data());
    for (size_t n = 0; n < merged.size(); ++n) {
      for (const int64_t position : positions)
        set(held_[n], waiting_[position], merged[n][position]);
    }
    waiting_.clear();
  }

  const TupleCombiner& combiner_;
  int64_t slots_;
  std::map<std::string, Tensor> columns_;
  std::vector<Tensor> held_;      ///< For each accumulator, its value in each slot.
  std::vector<Tensor> incoming_;  ///< And in each tuple that is waiting.
  Tuple held_loads_;
  std::vector<Evaluator> merges_;
  std::vector<int64_t> waiting_;  ///< The slots that those tuples go to.
};

class Interpreter {
 public:
  Interpreter(Bindings sizes, Precision precision)
      : sizes_(std::move(sizes)), precision_(precision) {}

  void define(const std::string& name, const Tensor& tensor) { tensors_.emplace(name, tensor); }
  const Tensor& tensor(const std::string& name) const { return tensors_.at(name); }

  void run(const Procedure& procedure) const {
    run_procedure(procedure, tensors_, sizes_, precision_);
  }

  void run(const Stage& stage) {
    const DType dtype = stage.value->dtype;
    const Tensor result(is_float(dtype) ? DType::f64 : dtype, extents_of(stage.axes));
    if (stage.combiner == Combiner::tuple) {
      reduce_tuples(stage, result);
    } else if (stage.kind == Stage::Kind::reduce) {
      reduce(stage, result);
    } else {
      int64_t index = 0;
      for_each_point(stage.axes, {stage.value},
                     [&](const auto& value) { set(result, index++, value(0)); });
    }
    if (stage.kind == Stage::Kind::scan) scan(stage, result);
    if (stage.kind == Stage::Kind::scatter) scatter(stage, result);
    define(stage.name, precision_ == Precision::declared ? converted(result, dtype) : result);
  }

 private:
  std::vector<int64_t> extents_of(const std::vector<Axis>& axes) const {
    std::vector<int64_t> extents;
    extents.reserve(axes.size());
    for (const Axis& axis : axes) extents.push_back(evaluate_size(axis.extent, sizes_));
    return extents;
  }

  int64_t count_points(const std::vector<Axis>& axes) const {
    int64_t points = 1;
    for (const int64_t extent : extents_of(axes)) points *= std::max<int64_t>(extent, 0);
    return points;
  }

  /// Calls `visit` for each point of `axes` in row-major order, with a function that gives the
  /// value there of each of `exprs`.
  template <typename Visit>
  void for_each_point(const std::vector<Axis>& axes, const std::vector<Expr>& exprs,
                      const Visit& visit) const {
    Bindings sizes = sizes_;
    std::map<std::string, std::vector<int64_t>> variables;
    std::vector<int64_t*> columns;
    for (const Axis& axis : axes) {
      sizes.erase(axis.name);
      columns.push_back(variables.emplace(axis.name, Evaluator::batch).first->second.data());
    }
    std::vector<Evaluator> evaluators;
    evaluators.reserve(exprs.size());
    for (const Expr& expr : exprs)
      evaluators.emplace_back(substitute(expr, sizes), tensors_, precision_);

    const std::vector<int64_t> extents = extents_of(axes);
    std::vector<int64_t> point(axes.size());
    std::vector<const Scalar*> values(exprs.size());
    for (int64_t left = count_points(axes); left > 0; left -= Evaluator::batch) {
      const auto count = std::min<size_t>(left, Evaluator::batch);
      for (size_t i = 0; i < count; ++i) {
        for (size_t dim = 0; dim < point.size(); ++dim) columns[dim][i] = point[dim];
        for (size_t dim = point.size(); dim-- > 0 && ++point[dim] == extents[dim];) point[dim] = 0;
      }
      for (size_t e = 0; e < exprs.size(); ++e)
        values[e] = evaluators[e].evaluate(variables, count).data();
      for (size_t i = 0; i < count; ++i) visit([&](size_t e) { return values[e][i]; });
    }
  }

  static Scalar combine(const Stage& stage, Scalar so_far, Scalar next) {
    if (stage.combiner == Combiner::replace) return next;
    return evaluate_binary(op_of(stage.combiner), stage.value->dtype, so_far, next);
  }

  void reduce(const Stage& stage, const Tensor& result) const {
    const Scalar identity =
        Evaluator(identity_of(stage.combiner, stage.value->dtype), {}, precision_)
            .evaluate({}, 1)[0];
    const int64_t steps = count_points(stage.inner_axes);
    for (int64_t i = 0; i < result.element_count(); ++i) set(result, i, identity);
    std::vector<Axis> axes = stage.axes;
    axes.insert(axes.end(), stage.inner_axes.begin(), stage.inner_axes.end());
    int64_t index = 0;
    int64_t step = 0;
    Scalar total = identity;
    for_each_point(axes, {stage.value}, [&](const auto& value) {
      total = combine(stage, total, value(0));
      if (++step < steps) return;
      set(result, index++, total);
      total = identity;
      step = 0;
    });
  }

  /// Each result takes as many slots in turn as it needs for all results to fill a batch.
  void reduce_tuples(const Stage& stage, const Tensor& result) const {
    const int64_t results = result.element_count();
    if (results == 0) return;
    const int64_t turns = std::min<int64_t>(count_points(stage.inner_axes),
                                            (Evaluator::batch + results - 1) / results);
    const int64_t count = results * std::max<int64_t>(turns, 1);
    TupleSlots slots(stage.tuple, count);
    std::vector<Axis> axes = stage.inner_axes;
    axes.insert(axes.end(), stage.axes.begin(), stage.axes.end());
    int64_t point = 0;
    for_each_point(axes, stage.value->args,
                   [&](const auto& value) { slots.add(point++ % count, value); });
    slots.finish(result, precision_);
  }

  static void scan(const Stage& stage, const Tensor& result) {
    const std::vector<int64_t>& shape = result.shape();
    int64_t stride = 1;
    for (size_t dim = stage.scan_axis + 1; dim < shape.size(); ++dim) stride *= shape[dim];
    for (int64_t i = 0; i < result.element_count(); ++i) {
      if (i / stride % shape[stage.scan_axis] == 0) continue;
      set(result, i, combine(stage, get(result, i - stride), get(result, i)));
    }
  }

  void scatter(const Stage& stage, const Tensor& result) const {
    std::vector<Expr> exprs = stage.positions;
    exprs.push_back(stage.update);
    for_each_point(stage.inner_axes, exprs, [&](const auto& value) {
      int64_t index = 0;
      for (size_t dim = 0; dim < stage.positions.size(); ++dim) {
        const int64_t position = value(dim).integer;
        HONE_CHECK(position >= 0 && position < result.shape()[dim]);
        index = index * result.shape()[dim] + position;
      }
      set(result, index, combine(stage, get(result, index), value(exprs.size() - 1)));
    });
  }

  Bindings sizes_;
  Precision precision_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

std::vector<Tensor> interpret(const Kernel& kernel, const std::vector<Tensor>& inputs,
                              const Bindings& sizes, Precision precision) {
  std::vector<TensorType> types;
  types.reserve(kernel.inputs.size());
  for (const Input& input : kernel.inputs) types.push_back(input.type);
  Bindings bound = sizes;
  match_tensors(types, inputs, "input", bound);
  for (const std::string& size : sizes_of(kernel)) {
    bound.insert_or_assign(size, evaluate_size(variable(size), bound));
  }

  Interpreter interpreter(std::move(bound), precision);
  for (size_t i = 0; i < inputs.size(); ++i) interpreter.define(kernel.inputs[i].name, inputs[i]);
  for (const Stage& stage : kernel.stages) interpreter.run(stage);
  if (kernel.procedure) interpreter.run(*kernel.procedure);
  std::vector<Tensor> outputs;
  outputs.reserve(kernel.outputs.size());
  for (const std::string& name : kernel.outputs) {
    outputs.push_back(converted(interpreter.tensor(name), kernel.type_of(name).dtype));
  }
  return outputs;
}

}  // namespace hone
