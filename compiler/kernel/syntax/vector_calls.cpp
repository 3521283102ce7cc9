#include "compiler/kernel/syntax/vector_calls.h"

#include <algorithm>
#include <span>

#include "compiler/kernel/procedure.h"
#include "compiler/kernel/syntax/elaborate.h"
#include "compiler/kernel/vector_expr.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

void require(bool holds, std::string_view message) {
  if (!holds) throw InputError("{}", message);
}

bool have_one_type(const Expr& a, const Expr& b) {
  return a->dtype == b->dtype && a->lanes == b->lanes;
}

class Call {
 public:
  Call(const Syntax& call, const VectorCallContext& context) : call_(call), context_(context) {}

  Expr elaborate() const {
    const std::string& name = call_.token.text;
    if (name == "flat") return flat();
    if (name == "intrinsic") return instruction();
    if (name == "shuffle") return shuffle();
    if (name == "fma" || name == "exact_fma") {
      const std::vector<Expr> args = floats(3);
      return (name == "fma" ? fma : strict_fma)(args[0], args[1], args[2]);
    }
    if (name == "scale") {
      const std::vector<Expr> args = floats(2);
      return scale(args[0], args[1]);
    }
    if (name != "broadcast" && name != "lane_index" && name != "regroup") {
      throw InputError(
          "loops have no function '{}'; tensors are indexed as x[i], and a sum is a loop", name);
    }
    require_arguments(call_, 2);
    if (name == "lane_index") {
      require(is_integer(number_type(0)) && lanes(1) > 1, "lane_index gives two or more integers");
      return lane_index(number_type(0), lanes(1));
    }
    const Expr operand = value(name == "broadcast" ? 0 : 1);
    if (name == "broadcast") {
      require(operand->lanes == 1, "broadcast takes a scalar");
      return broadcast(operand, lanes(1));
    }
    require(operand->dtype != DType::boolean &&
                operand->lanes * byte_size(operand->dtype) % byte_size(number_type(0)) == 0,
            "regroup needs bytes that make whole lanes");
    return regroup(number_type(0), operand);
  }

 private:
  Expr value(size_t number, std::optional<DType> expected = {}) const {
    return context_.value_of(call_.parts[number], expected);
  }

  int lanes(size_t number) const {
    const int64_t count = value(number).as_integer().value_or(0);
    if (count < 1 || count > limits::vector_bytes)
      throw InputError("the lanes must be a number from 1 to {}", limits::vector_bytes);
    return static_cast<int>(count);
  }

  DType number_type(size_t number) const {
    const DType dtype = type_named(context_.tokens, call_.parts[number]);
    require(dtype != DType::boolean, "this takes a type of numbers");
    return dtype;
  }

  std::vector<Expr> floats(size_t count) const {
    require_arguments(call_, count);
    std::vector<Expr> args{value(0, DType::f32)};
    while (args.size() < count) args.push_back(value(args.size(), args[0]->dtype));
    require(is_float(args[0]->dtype) &&
                std::ranges::all_of(args, std::bind_front(have_one_type, args[0])),
            "this takes floats of one type, with the same lanes");
    return args;
  }

  Expr flat() const {
    const size_t count = call_.parts.size();
    require(count >= 2 && count <= 5,
            "write flat(x, index), flat(x, index, lanes, guard) or flat(x, indices, mask)");
    const std::string& tensor = call_.parts[0].token.text;
    const DType dtype = flat_type(context_.tensor_named(call_.parts[0]).dtype);
    const Expr index = as_index(value(1));
    if (index->lanes > 1) {
      const Expr mask = count == 2 ? broadcast(boolean(true), index->lanes) : value(2);
      require(count <= 3 && mask->dtype == DType::boolean && mask->lanes == index->lanes,
              "a vector of indices takes only a mask, with a bool for each");
      return gather(tensor, dtype, index, mask);
    }
    const int width = count == 2 ? 1 : lanes(2);
    Guard guard;
    for (size_t i = 3; i < count; ++i) {
      const Expr condition = value(i);
      std::optional<Expr>& part = condition->lanes == 1 ? guard.scalar : guard.vector;
      require(!part && condition->dtype == DType::boolean &&
                  (condition->lanes == 1 || condition->lanes == width),
              "the guards are one bool, and one bool for each lane");
      part = condition;
    }
    return read(tensor, dtype, width, index, guard);
  }

  Expr shuffle() const {
    require_arguments(call_, 3);
    const Expr a = value(0);
    const Expr b = value(1);
    const Syntax& list = call_.parts[2];
    require(have_one_type(a, b) && a->lanes > 1 && list.kind == Syntax::Kind::list &&
                !list.parts.empty(),
            "shuffle takes two vectors of one type, and a list of lanes");
    std::vector<int> pattern;
    for (const Syntax& part : list.parts) {
      const int64_t lane = context_.value_of(part, DType::i64).as_integer().value_or(-1);
      require(lane >= 0 && lane < int64_t{2} * a->lanes, "the two vectors have no such lane");
      pattern.push_back(static_cast<int>(lane));
    }
    return shuffle_lanes(a, b, pattern);
  }

  /// It is given no address, so it can touch no memory.
  Expr instruction() const {
    require(call_.parts.size() > 3 && call_.parts[0].kind == Syntax::Kind::string,
            "write intrinsic(\"llvm.NAME\", type, lanes, arguments)");
    const std::string& name = call_.parts[0].token.text;
    require(name.starts_with("llvm.x86.") || name.starts_with("llvm.aarch64."),
            "an intrinsic's name starts with llvm.x86. or llvm.aarch64.");
    std::vector<Expr> args;
    for (size_t i = 3; i < call_.parts.size(); ++i) args.push_back(value(i));
    return intrinsic(name, number_type(1), lanes(2), std::move(args));
  }

  const Syntax& call_;
  const VectorCallContext& context_;
};

}  // namespace

Expr elaborate_vector_call(const Syntax& call, const VectorCallContext& context) {
  Expr result = Call(call, context).elaborate();
  const auto is_narrow = [](const Expr& each) { return is_half(each->dtype); };
  require(!is_narrow(result) && std::ranges::none_of(result->args, is_narrow),
          "this takes no 16-bit floats; convert them to f32, or take their bits");
  if (result->lanes * byte_size(result->dtype) > limits::vector_bytes)
    throw InputError("a vector has at most {} bytes", limits::vector_bytes);
  return result;
}

void require_matching_lanes(const Expr& expr) {
  for_each_node(expr, [](const Expr& node) {
    if (node->op > Op::tuple || node->op == Op::bitcast) return;
    const bool is_whole = node->op == Op::select && node[0]->lanes == 1;
    const int lanes = node->op == Op::checked ? 1 : node->lanes;
    for (const Expr& arg : std::span(node->args).subspan(is_whole ? 1 : 0)) {
      if (arg->lanes != lanes)
        throw InputError("{} cannot take {} lanes here",
                         node->op == Op::load ? "an index" : to_string(node->op), arg->lanes);
    }
  });
}

Expr as_index(const Expr& value) {
  require(is_integer(value->dtype), "this must be an integer; convert it with i64(...)");
  return cast(DType::i64, value);
}

}  // namespace hone
