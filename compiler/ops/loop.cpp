#include "compiler/ops/loop.h"

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/graph/loop_types.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/text.h"
#include "compiler/ops/composite.h"
#include "runtime/base/error.h"

namespace hone::ops {
namespace {

class LoopEmitter {
 public:
  LoopEmitter(Emitter& graph, const Repetition& repetition)
      : graph_(graph),
        wanted_(repetition),
        loop_{graph.size(repetition.turns)},
        outer_sizes_(graph.new_sizes().size()) {
    for (const Value& first : wanted_.carried) turn_.carried.push_back(graph.parameter(first.type));
    for (const Value& all : wanted_.scanned)
      turn_.rows.push_back(graph.parameter(row_of(all).type));
    turn_.number = graph.parameter({DType::i64});
  }

  std::vector<Value> emit(const LoopBody& body) && {
    do {
      loop_.body = graph_.block([&] { return emit_body(body); });
    } while (loosen_carried_types());

    if (goes_on_ && wanted_.condition) {
      loop_.is_conditional = true;
      carry(graph_.reshape(*wanted_.condition, {}), graph_.parameter(goes_on_->type), *goes_on_);
    }
    if (reads_number()) {
      carry(graph_.call(full({}, 0), {}), turn_.number, next_number());
    }
    const auto own = static_cast<ptrdiff_t>(args_.size());
    for (size_t i = 0; i < turn_.carried.size(); ++i)
      carry(wanted_.carried[i], turn_.carried[i], given_[i]);
    std::ranges::copy(wanted_.scanned, std::back_inserter(args_));
    std::ranges::copy(turn_.rows, std::back_inserter(loop_.parameters));
    std::ranges::copy(std::span(given_).subspan(turn_.carried.size()), std::back_inserter(next_));
    for (const Value& value : next_) loop_.body.results.push_back(value.name);

    const std::vector<TensorType> types = result_types(
        loop_, next_, [&](const std::string& size) { return !is_inner(size); },
        [&] { return graph_.new_size(); });
    const std::vector<Value> results = graph_.add(std::move(loop_), args_, types);
    return {results.begin() + own, results.end()};
  }

 private:
  std::vector<Value> emit_body(const LoopBody& body) {
    given_ = body(turn_);
    if (given_.size() < turn_.carried.size() + (wanted_.condition ? 1 : 0))
      throw InputError("the loop's body has too few outputs");
    if (!wanted_.condition) return {};
    goes_on_ = graph_.reshape(given_[0], {});
    given_.erase(given_.begin());
    if (goes_on_->type.dtype != DType::boolean || wanted_.condition->type.dtype != DType::boolean)
      throw InputError("the loop's condition must be bool");
    const auto is_true = [&](const Value& flag) { return graph_.element(flag).as_integer() == 1; };
    if (is_true(*goes_on_) && is_true(*wanted_.condition)) goes_on_.reset();
    return {};
  }

  bool is_inner(const std::string& size) const {
    return std::ranges::count(std::span(graph_.new_sizes()).subspan(outer_sizes_), size) > 0;
  }

  /// Gives a new size to each carried extent that the body changes. Says whether there was one.
  bool loosen_carried_types() {
    bool has_changed = false;
    for (size_t i = 0; i < turn_.carried.size(); ++i) {
      TensorType& type = turn_.carried[i].type;
      const TensorType& next = given_[i].type;
      if (next.dtype != type.dtype || next.shape.size() != type.shape.size()) {
        throw InputError("a carried value that changes from {} to {} is not supported",
                         to_text(type), to_text(next));
      }
      for (size_t d = 0; d < type.shape.size(); ++d) {
        Expr& extent = type.shape[d];
        if (extent == next.shape[d] || extent != wanted_.carried[i].type.shape[d]) continue;
        extent = graph_.new_size();
        has_changed = true;
      }
    }
    return has_changed;
  }

  bool reads_number() const {
    const std::string& number = turn_.number.name;
    bool is_read = std::ranges::count(given_, number, &Value::name) > 0;
    for (const Node& node : loop_.body.nodes)
      for_each_use(node, [&](const std::string& name) { is_read = is_read || name == number; });
    return is_read;
  }

  Value next_number() {
    Value next;
    Block counting = graph_.block([&] {
      next = apply(graph_, "count", {turn_.number}, [](const Index& x) { return x[0] + 1; });
      return std::vector<Value>();
    });
    std::ranges::move(counting.nodes, std::back_inserter(loop_.body.nodes));
    return next;
  }

  void carry(const Value& first, const Value& parameter, const Value& next) {
    args_.push_back(first);
    loop_.parameters.push_back(parameter);
    next_.push_back(next);
    ++loop_.carried;
  }

  Emitter& graph_;
  const Repetition& wanted_;
  Repeat loop_;
  size_t outer_sizes_;  ///< How many of the graph's new sizes came before the loop.
  Turn turn_;
  std::vector<Value> given_;      ///< By the caller's body, less the condition.
  std::optional<Value> goes_on_;  ///< That condition, unless it is always true.
  std::vector<Value> args_;
  std::vector<Value> next_;  ///< The results of the node's body.
};

}  // namespace

std::vector<Value> repeat(Emitter& graph, const Repetition& repetition, const LoopBody& body) {
  return LoopEmitter(graph, repetition).emit(body);
}

}  // namespace hone::ops
