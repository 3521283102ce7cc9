#include "compiler/emit/spirv/emit_glsl.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "compiler/emit/source/source_writer.h"
#include "compiler/emit/spirv/glsl_values.h"
#include "compiler/loops/edit_loops.h"
#include "compiler/loops/gpu_launch.h"
#include "runtime/base/error.h"

namespace hone::gpu {
namespace {

using glsl::bytes_of;

/// If there are too few to go round, the last tensors that are only read have one between them.
std::vector<uint32_t> bindings_for(const std::vector<Parameter>& used, const Gpu& gpu) {
  const int64_t written = std::ranges::count(used, true, &Parameter::is_written);
  const bool is_short = std::ssize(used) > gpu.bindings;
  if (is_short && written >= gpu.bindings)
    throw InputError(
        "a launch writes {} tensors and reads others, and this GPU binds only {} buffers", written,
        gpu.bindings);
  std::vector<uint32_t> bindings;
  int64_t spare = is_short ? gpu.bindings - 1 - written : gpu.bindings;
  for (uint32_t next = 1; const Parameter& each : used)
    bindings.push_back(each.is_written || spare-- > 0 ? next++ : gpu.bindings);
  return bindings;
}

/// The numbers are SPIR-V's for SignedZeroInfNanPreserve, as a capability and as a mode.
std::string float_controls(int bits) {
  return fmt::format(
      "spirv_execution_mode(extensions = [\"SPV_KHR_float_controls\"], capabilities = [4466], "
      "4461, {});\n",
      bits);
}

/// GLSL has no pointers. So a buffer is declared once for each width in which it is accessed.
class GlslWriter : public SourceWriter {
 public:
  explicit GlslWriter(const Gpu& gpu) : gpu_(gpu) {}

  GlslShader shader(const LoopKernel& kernel, const Phase& launch) {
    const ThreadBlock& group = launch.block.value();
    const std::vector<Parameter> used = parameters_of(kernel, launch);
    GlslShader shader{bindings_for(used, gpu_)};
    std::string words;
    for (size_t i = 0; i < used.size(); ++i) {
      const Array& array = arrays_[kernel.buffers[used[i].buffer].name] = {
          fmt::format("b{}", i), shader.bindings[i], used[i].is_written};
      words += fmt::format("int {}_at; ", array.name);
    }
    for (const Buffer& shared : group.shared) {
      const Array& array =
          arrays_[shared.name] = {fmt::format("s{}", arrays_.size()), 0, true, true};
      declarations_.insert(
          fmt::format("shared uint {}[{}];\n", array.name,
                      std::max<int64_t>(shared_elements(shared) * byte_size(shared.dtype) / 4, 4)));
    }
    note_reads(launch.body);
    block("void main()", [&] {
      for (size_t i = 0; i < kernel.sizes.size(); ++i) {
        words += fmt::format("uint size{}; ", i);
        line(fmt::format("uvec2 {} = uvec2(size{}, 0);", declare(kernel.sizes[i]), i));
      }
      line(
          fmt::format("int {} = first_block + int(gl_WorkGroupID.x);", declare(launch.task->name)));
      line(fmt::format("int {} = int(gl_LocalInvocationID.x);", declare(group.thread->name)));
      write(launch.body);
      if (gpu_.cuts_loops) shader.alarm = write_alarm(shader.bindings);
    });
    shader.text = fmt::format(
        "{}{}layout(local_size_x = {}) in;\n"
        "layout(push_constant) uniform Dispatch {{ int first_block; }};\n"
        "layout(binding = 0) uniform Call {{ {}}};\n{}{}",
        gpu_.has_float_controls ? float_controls(32) : "",
        gpu_.has_float_controls && has_doubles_ ? float_controls(64) : "", group.threads,
        words.empty() ? "int unused; " : words, fmt::join(declarations_, ""), take_text());
    return shader;
  }

 private:
  struct Array {
    std::string name;
    uint32_t binding = 0;  ///< Shared memory has none.
    bool is_written = false;
    bool is_read = false;
  };

  /// Once the driver cuts loops short, it gives each only one iteration. Returns the binding.
  uint32_t write_alarm(const std::vector<uint32_t>& taken) {
    const uint32_t binding = 1 + (taken.empty() ? 0 : std::ranges::max(taken));
    declarations_.insert(
        fmt::format("layout(binding = {}) buffer Alarm {{ uint alarm; }};\n", binding));
    line("int turns = min(first_block, 0) - 2;");
    line("do turns++; while (turns < 0);");
    line("if (turns != 0) alarm = ~0u;");
    return binding;
  }

  void note_reads(const Body& body) {
    Body copy = body;
    for_each_statement(copy, [&](Statement& statement) {
      change_operands(statement, [&](const Expr& operand) {
        for_each_node(operand, [&](const Expr& node) {
          if (node->op == Op::read) arrays_.at(node->name).is_read = true;
          has_doubles_ = has_doubles_ || node->dtype == DType::f64;
        });
        return operand;
      });
    });
  }

  /// How many bytes an access of so many can move at once. A driver takes two declarations of one
  /// buffer to be apart, so one that is both read and written has only words.
  int64_t width_for(const Array& array, int64_t bytes) const {
    const bool is_missing =
        (bytes == 1 && !gpu_.has_8_bit_storage) || (bytes == 2 && !gpu_.has_16_bit_storage);
    return is_missing || (array.is_read && array.is_written) ? 4 : bytes;
  }

  std::string view(const Array& array, int64_t width) {
    if (array.binding == 0) return array.name;
    std::string name = fmt::format("{}_by{}", array.name, width);
    const char* use = !array.is_written ? "readonly " : array.is_read ? "coherent " : "";
    const std::string type =
        width < 4 ? fmt::format("uint{}_t", 8 * width) : glsl::words_type(width);
    declarations_.insert(fmt::format("layout(binding = {}) {}buffer {}_block {{ {} {}[]; }};\n",
                                     array.binding, use, name, type, name));
    return name;
  }

  /// Where an element is, in units of `width` bytes that divide its place. A constant offset stays
  /// apart, so that the address mode can add it.
  std::string position(const Array& array, const Expr& index, DType dtype, int64_t width) {
    const int64_t size = byte_size(dtype);
    const bool has_offset = index->op == Op::add && index[1]->op == Op::constant &&
                            index[1]->integer * size % width == 0;
    const Expr& base = has_offset ? index[0] : index;
    std::string text = expression(base) + (base->dtype == DType::i64 ? ".x" : "");
    const auto log2 = [](int64_t power) { return std::countr_zero(static_cast<uint64_t>(power)); };
    text = size == width ? fmt::format("int({})", text)
                         : fmt::format("(int({}) {} {})", text, size < width ? ">>" : "<<",
                                       std::abs(log2(size) - log2(width)));
    if (array.binding != 0) text = fmt::format("({}_at >> {}) + {}", array.name, log2(width), text);
    return has_offset ? fmt::format("{} + {}", text,
                                    static_cast<int32_t>(index[1]->integer * size / width))
                      : text;
  }

  std::string read_words(const Expr& read) {
    const Array& array = arrays_.at(read->name);
    const int64_t bytes = bytes_of(read);
    const int64_t width = width_for(array, bytes);
    const std::string name = view(array, width);
    const std::string at = position(array, read[0], read->dtype, std::min(bytes, width));
    if (bytes < width)
      return fmt::format("({0}[({1}) >> {2}] >> (({1}) * {3} & 31))", name, at, 3 - bytes,
                         8 * bytes);
    std::vector<std::string> parts{fmt::format("{}[{}]", name, at)};
    while (std::ssize(parts) * width < bytes)
      parts.push_back(fmt::format("{}[{} + {}]", name, at, parts.size()));
    return fmt::format("{}({})", glsl::words_type(bytes), fmt::join(parts, ", "));
  }

  void write_store(const Write& write) override {
    const Array& array = arrays_.at(write.buffer);
    const Expr& value = write.value;
    const int64_t bytes = bytes_of(value);
    const int64_t width = width_for(array, bytes);
    const std::string name = view(array, width);
    const std::string at = position(array, write.index, value->dtype, std::min(bytes, width));
    const std::string words =
        value->lanes > 1 ? expression(value) : glsl::packed(value->dtype, {expression(value)});
    if (bytes < width) {  // Other threads may be writing the rest of the word.
      const std::string word = fmt::format("{}[({}) >> {}]", name, at, 3 - bytes);
      const std::string shift = fmt::format("(({}) * {} & 31)", at, 8 * bytes);
      const int mask = (1 << 8 * bytes) - 1;
      line(fmt::format(
          "{{ uint bits = {} & {}u; atomicAnd({}, ~({}u << {})); atomicOr({}, bits << {}); }}",
          words, mask, word, mask, shift, word, shift));
    } else if (bytes < 4) {
      line(fmt::format("{}[{}] = uint{}_t({});", name, at, 8 * bytes, words));
    } else if (bytes == width) {
      line(fmt::format("{}[{}] = {};", name, at, words));
    } else {
      block("", [&] {
        line(fmt::format("int at = {}; {} words = {};", at, glsl::words_type(bytes), words));
        for (int64_t i = 0; i < bytes / 4; ++i)
          line(fmt::format("{0}[at + {1}] = words[{1}];", name, i));
      });
    }
  }

  std::string shuffled(const Expr& expr) {
    std::vector<std::string> lanes;
    for (const Expr& pick : std::span(expr->args).subspan(2)) {
      const Expr& source = expr[pick->integer / expr[0]->lanes];
      lanes.push_back(source->op == Op::broadcast
                          ? expression(source[0])
                          : glsl::unpacked(expr->dtype, expression(source), bytes_of(source),
                                           pick->integer % source->lanes));
    }
    return lanes.size() == 1 ? lanes[0] : glsl::packed(expr->dtype, lanes);
  }

  std::string operation(const Expr& expr) override {
    if (expr->op == Op::shuffle) return shuffled(expr);
    if (expr->op == Op::read) {
      const std::string words = read_words(expr);
      return expr->lanes > 1 ? words : glsl::unpacked(expr->dtype, words, bytes_of(expr), 0);
    }
    std::vector<std::string> operands;
    for (const Expr& arg : expr->args) operands.push_back(expression(arg));
    return glsl::operation(expr, operands);
  }

  /// Without `precise`, a driver may reorder float arithmetic, and the elementary functions fail.
  std::string declared_type(const Expr& variable, bool /*is_constant*/) override {
    return (is_float(variable->dtype) && variable->lanes == 1 ? "precise " : "") +
           glsl::type_of(variable);
  }

  std::string loop_head(const For& loop) override {
    const auto number = [&](int64_t value) { return integer_constant(loop.counter->dtype, value); };
    return fmt::format("for ({0} {1} = {2}; {3}; {1} = {4})", glsl::type_of(loop.counter),
                       expression(loop.counter), expression(number(0)),
                       expression(less(loop.counter, loop.count)),
                       expression(loop.counter + number(1)));
  }

  void write_barrier(const Barrier& barrier) override {
    line(barrier.orders_global_memory ? "groupMemoryBarrier(); barrier();" : "barrier();");
  }

  const Gpu& gpu_;
  std::map<std::string, Array> arrays_;
  std::set<std::string> declarations_;
  bool has_doubles_ = false;
};

}  // namespace

GlslShader emit_glsl(const LoopKernel& kernel, const Phase& launch, const Gpu& gpu) {
  return GlslWriter(gpu).shader(kernel, launch);
}

}  // namespace hone::gpu
