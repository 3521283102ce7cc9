#include "compiler/emit/opencl/emit_opencl.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <map>
#include <set>

#include "compiler/emit/source/source_writer.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/gpu_launch.h"
#include "runtime/base/error.h"

namespace hone::gpu {
namespace {

constexpr std::string_view preamble = R"(#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL FP_CONTRACT ON
float from_half(ushort bits) { return vload_half(0, (const half*)&bits); }
ushort to_half(float value) { ushort bits; vstore_half_rte(value, 0, (half*)&bits); return bits; }
)";

/// An `f16` is only ever converted, so its bits stand for it.
std::string type_name(DType dtype, int lanes = 1) {
  constexpr std::array<std::string_view, 13> names{"bool",  "char",   "short", "int",   "long",
                                                   "uchar", "ushort", "uint",  "ulong", "ushort",
                                                   "",      "float",  "double"};
  return fmt::format("{}{}", names.at(static_cast<size_t>(dtype)),
                     lanes > 1 ? std::to_string(lanes) : "");
}

std::string literal(const Expr& constant) {
  const std::string type = type_name(constant->dtype);
  const double real = constant->real;
  if (!is_float(constant->dtype)) {
    if (constant->dtype == DType::i32 && constant->integer >= 0)
      return std::to_string(constant->integer);
    return fmt::format("({}){}UL", type, static_cast<uint64_t>(constant->integer));
  }
  if (std::isnan(real)) return fmt::format("({})NAN", type);
  if (std::isinf(real)) return fmt::format("({}){}INFINITY", type, real < 0 ? "-" : "");
  return fmt::format("({:a}{})", real, constant->dtype == DType::f32 ? "f" : "");
}

/// Patterns for `fmt`: {0} and {1} are the operands, {t} is their type, {u} is an unsigned type no
/// narrower than `int`, in which arithmetic wraps, and {m} masks a shift.
using Patterns = std::map<Op, std::string_view>;

const Patterns comparisons{{Op::equal, "({0} == {1})"},
                           {Op::not_equal, "({0} != {1})"},
                           {Op::less, "({0} < {1})"},
                           {Op::less_equal, "({0} <= {1})"}};

const Patterns logic{{Op::bit_and, "({0} & {1})"},  {Op::min, "({0} & {1})"},
                     {Op::bit_or, "({0} | {1})"},   {Op::max, "({0} | {1})"},
                     {Op::bit_xor, "({0} != {1})"}, {Op::bit_not, "(!{0})"}};

/// Any other is a function with the operation's own name.
const Patterns float_patterns{{Op::add, "({0} + {1})"}, {Op::sub, "({0} - {1})"},
                              {Op::mul, "({0} * {1})"}, {Op::div, "({0} / {1})"},
                              {Op::neg, "(-{0})"},      {Op::abs, "fabs({0})"},
                              {Op::round, "rint({0})"}};

const Patterns integer_patterns{{Op::add, "({t})(({u}){0} + ({u}){1})"},
                                {Op::sub, "({t})(({u}){0} - ({u}){1})"},
                                {Op::mul, "({t})(({u}){0} * ({u}){1})"},
                                {Op::neg, "({t})(0 - ({u}){0})"},
                                {Op::abs, "({t})abs({0})"},
                                {Op::min, "min({0}, {1})"},
                                {Op::max, "max({0}, {1})"},
                                {Op::bit_and, "({t})({0} & {1})"},
                                {Op::bit_or, "({t})({0} | {1})"},
                                {Op::bit_xor, "({t})({0} ^ {1})"},
                                {Op::bit_not, "({t})(~{0})"},
                                {Op::popcount, "popcount({0})"},
                                {Op::shift_left, "({t})(({u}){0} << ({1} & {m}))"},
                                {Op::shift_right, "({t})({0} >> ({1} & {m}))"}};

/// Dividing by zero gives 0, and the lowest value by -1 wraps. Both divide by 1 and are mended
/// after.
std::string division_function(Op op, DType dtype) {
  const bool wants_quotient = op == Op::div || op == Op::trunc_div;
  const bool rounds_down = is_signed(dtype) && (op == Op::div || op == Op::mod);
  return fmt::format(
      "{t} {name}_{t}({t} a, {t} b) {{\n"
      "  const bool is_special = b == 0{minus_one};\n"
      "  const {t} divisor = is_special ? 1 : b, rest = a % divisor;\n"
      "  const bool overshot = {overshot};\n"
      "  return {result};\n}}\n",
      fmt::arg("t", type_name(dtype)), fmt::arg("name", to_string(op)),
      fmt::arg("minus_one", is_signed(dtype) ? " || b == -1" : ""),
      fmt::arg("overshot", rounds_down ? "rest != 0 && (rest < 0) != (divisor < 0)" : "false"),
      fmt::arg("result", wants_quotient
                             ? "is_special ? (ulong)a * (ulong)b : a / divisor - overshot"
                             : "overshot ? rest + divisor : rest"));
}

class OpenClWriter : public SourceWriter {
 public:
  std::set<std::pair<Op, DType>> divisions;

  std::string function(const LoopKernel& kernel, const Phase& launch, const std::string& name) {
    const ThreadBlock& group = launch.block.value();
    const std::vector<Parameter> used = parameters_of(kernel, launch);
    std::vector<std::string> parameters;
    for (const auto& [number, is_written] : used) {
      const Buffer& buffer = kernel.buffers[number];
      // `restrict` would let a read of another thread's result move above the barrier.
      parameters.push_back(fmt::format("__global {0}{1}* {3}{2}, long {2}_at",
                                       is_written ? "" : "const ", type_name(buffer.dtype),
                                       declare_buffer(buffer.name, "__global"),
                                       is_written ? "" : "restrict "));
    }
    for (const std::string& size : kernel.sizes) parameters.push_back("long " + declare(size));
    line(fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1)))", group.threads));
    block(fmt::format("void {}({})", name, fmt::join(parameters, ", ")), [&] {
      for (const Buffer& shared : group.shared) {
        line(fmt::format("__local {} {}[{}] __attribute__((aligned(16)));", type_name(shared.dtype),
                         declare_buffer(shared.name, "__local"), shared_elements(shared)));
      }
      for (const Parameter& parameter : used) {
        const Buffer& buffer = kernel.buffers[parameter.buffer];
        line(fmt::format("{0} += (ulong){0}_at / {1};", buffers_.at(buffer.name).name,
                         byte_size(buffer.dtype)));
      }
      line(fmt::format("const int {} = get_group_id(0);", declare(launch.task->name)));
      line(fmt::format("const int {} = get_local_id(0);", declare(group.thread->name)));
      write(launch.body);
    });
    return take_text();
  }

 private:
  struct BufferName {
    std::string name;
    std::string_view space;
  };

  std::string declared_type(const Expr& variable, bool is_constant) override {
    return (is_constant ? "const " : "") + type_name(variable->dtype, variable->lanes);
  }
  std::string loop_head(const For& loop) override {
    return fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", type_name(loop.counter->dtype),
                       expression(loop.counter), expression(loop.count));
  }
  void write_store(const Write& write) override {
    line(fmt::format("{} = {};", element(write.buffer, write.index, write.value, ""),
                     expression(write.value)));
  }
  void write_barrier(const Barrier& barrier) override {
    line(fmt::format("barrier(CLK_LOCAL_MEM_FENCE{});",
                     barrier.orders_global_memory ? " | CLK_GLOBAL_MEM_FENCE" : ""));
  }

  const std::string& declare_buffer(const std::string& buffer, std::string_view space) {
    return buffers_.try_emplace(buffer, BufferName{fmt::format("b{}", buffers_.size()), space})
        .first->second.name;
  }

  /// A constant offset stays apart, so that the address mode can add it.
  std::string element(const std::string& buffer, const Expr& index, const Expr& value,
                      std::string_view qualifier) {
    const auto& [name, space] = buffers_.at(buffer);
    const bool has_offset = index->op == Op::add && index[1]->op == Op::constant;
    const std::string address =
        fmt::format("({} + {}{})", name, expression(has_offset ? index[0] : index),
                    has_offset ? " + " + expression(index[1]) : "");
    if (value->lanes == 1) return "*" + address;
    return fmt::format("*({} {}{}*){}", space, qualifier, type_name(value->dtype, value->lanes),
                       address);
  }

  std::string shuffled(const Expr& expr) {
    std::vector<std::string> lanes;
    for (size_t i = 2; i < expr->args.size(); ++i) {
      const Expr& source = expr[expr[i]->integer / expr[0]->lanes];
      lanes.push_back(source->op == Op::broadcast ? expression(source[0])
                                                  : fmt::format("{}.s{}", expression(source),
                                                                expr[i]->integer % expr[0]->lanes));
    }
    return fmt::format("({})({})", type_name(expr->dtype, expr->lanes), fmt::join(lanes, ", "));
  }

  std::string operation(const Expr& expr) override {
    if (expr->op == Op::constant) return literal(expr);
    if (expr->op == Op::read) return element(expr->name, expr[0], expr, "const ");
    if (expr->op == Op::shuffle) return shuffled(expr);
    std::vector<std::string> args;
    for (const Expr& arg : expr->args) args.push_back(expression(arg));
    const std::string type = type_name(expr->dtype);
    switch (expr->op) {
      case Op::cast:
        if (expr->dtype == DType::f16) return fmt::format("to_half({})", args[0]);
        if (expr[0]->dtype == DType::f16) return fmt::format("from_half({})", args[0]);
        return fmt::format("({}){}", type, args[0]);
      case Op::bitcast:
        return fmt::format("as_{}(({}){})", type, type_name(expr[0]->dtype), args[0]);
      case Op::select:
        return fmt::format("({})({} ? {} : {})", type, args[0], args[1], args[2]);
      case Op::fma:  // OpenCL's is emulated where it is missing.
        return fmt::format(fmt::runtime(is_strict(expr) ? "fma({}, {}, {})" : "({} * {} + {})"),
                           args[0], args[1], args[2]);
      default:
        return arithmetic(expr, args.front(), args.back());
    }
  }

  std::string arithmetic(const Expr& expr, const std::string& a, const std::string& b) {
    const Op op = expr->op;
    const DType dtype = expr[0]->dtype;
    const Patterns& patterns = is_comparison(op)         ? comparisons
                               : dtype == DType::boolean ? logic
                               : is_float(dtype)         ? float_patterns
                                                         : integer_patterns;
    if (patterns.contains(op)) {
      return fmt::format(fmt::runtime(patterns.at(op)), a, b, fmt::arg("t", type_name(dtype)),
                         fmt::arg("u", byte_size(dtype) == 8 ? "ulong" : "uint"),
                         fmt::arg("m", 8 * byte_size(dtype) - 1));
    }
    if (is_float(dtype)) return fmt::format("{}({})", to_string(op), a);
    HONE_CHECK(op >= Op::div && op <= Op::trunc_mod);
    if (is_unsigned(dtype) && expr[1].as_integer().value_or(0) != 0)
      return fmt::format("({})({} {} {})", type_name(dtype), a,
                         op == Op::div || op == Op::trunc_div ? "/" : "%", b);
    divisions.emplace(op, dtype);
    return fmt::format("{}_{}({}, {})", to_string(op), type_name(dtype), a, b);
  }

  std::map<std::string, BufferName> buffers_;
};

}  // namespace

std::string emit_opencl(const LoopKernel& kernel, const std::string& symbol) {
  OpenClWriter writer;
  std::string functions;
  for (size_t i = 0; i < kernel.phases.size(); ++i)
    functions += writer.function(kernel, kernel.phases[i], entry_name(symbol, i));
  std::string source(preamble);
  for (const auto& [op, dtype] : writer.divisions) source += division_function(op, dtype);
  return source + functions;
}

}  // namespace hone::gpu
