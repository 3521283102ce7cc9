#include "compiler/loops/verify_loops.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/verify_operation.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// Ends the walk at the first fault.
class Fault : public Error {
 public:
  using Error::Error;
};

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw Fault(format, std::forward<Args>(args)...);
}

/// Checks the kernel's declarations and at most one phase, since each phase has its own names.
class Verifier {
 public:
  explicit Verifier(const LoopKernel& kernel) : kernel_(kernel) {}

  /// The statement that it has come to.
  const Statement* statement() const { return statement_; }

  void check_declarations() {
    for (const std::string& size : kernel_.sizes) define(variable(size), false);
    for (const Buffer& buffer : kernel_.buffers) check_extent(buffer);
    check_count(kernel_.scratch_bytes);
    check_count(kernel_.thread_bytes);
    require(std::ranges::is_partitioned(kernel_.buffers, &Buffer::is_argument),
            "an argument comes after scratch");
    for (const Buffer& buffer : kernel_.buffers) {
      require(buffer.scope != Buffer::Scope::shared, "`{}` is shared, but belongs to no block",
              buffer.name);
      declare(buffer);
    }
  }

  void check_phase(const Phase& phase) {
    is_gpu_ = phase.block.has_value();
    check_count(phase.count);
    for_each_node(phase.count, [&](const Expr& node) {
      require(node->op != Op::read || (!is_gpu_ && is_scratch(node->name)),
              "the number of tasks cannot depend on `{}`", node->name);
    });
    if (phase.runs_if) {
      const std::string& flag = phase.runs_if->buffer;
      require(is_scratch(flag) && find(flag).dtype == DType::i32,
              "the flag `{}` is not scratch of i32", flag);
    }
    require(is_gpu_ ? is_index_type(phase.task) : has_type(phase.task, DType::i64),
            "`{}` cannot number the tasks", phase.task->name);
    define(phase.task, false);
    if (phase.block) check_block(*phase.block);
    check(phase.body, false);
  }

  void operator()(const Let& let) {
    const bool varies = check(let.value);
    require_same_type(let.variable, let.value);
    define(let.variable, varies);
  }

  void operator()(const Assign& assign) {
    check(assign.value);
    require_same_type(assign.variable, assign.value);
    const auto found = names_.find(assign.variable->name);
    if (found == names_.end()) return define(assign.variable, true, /*is_register=*/true);
    Name& name = found->second;
    require(name.is_register, "`{}` is no register, so it cannot be set", found->first);
    require_same_type(name.variable, assign.value);
    if (name.is_visible) return;
    require(!is_gpu_, "the register `{}` is set outside the body that it belongs to", found->first);
    reveal(name);
  }

  void operator()(const Write& write) {
    check(write.index);
    check(write.value);
    const int lanes = write.value->lanes;
    require(check_access(write.buffer, write.value).scope != Buffer::Scope::input,
            "`{}` is an input, so it cannot be written", write.buffer);
    require(is_index_type(write.index) || is_index_type(write.index, lanes),
            "the index is not an i64 or i32, or one for each lane");
    require(!is_gpu_ || (write.index->lanes == 1 && !write.mask),
            "a GPU has no masked or scattered write");
    if (!write.mask) return;
    check(*write.mask);
    require(lanes > 1 && has_type(*write.mask, DType::boolean, lanes),
            "the mask is not a bool for each lane of a vector");
  }

  void operator()(const Prefetch& hint) {
    require(!is_gpu_, "a GPU has no prefetch");
    find(hint.buffer);
    check_count(hint.offset);
    require(hint.cache >= 1 && hint.cache <= 3, "the level of cache is not 1, 2 or 3");
  }

  void operator()(const FailIf& failure) { check_condition(failure.condition); }

  void operator()(const Barrier&) const {
    require(is_gpu_, "only a GPU has barriers");
    require(!is_divergent_, "some of the block's threads may not reach this barrier");
  }

  void operator()(const Assembly& assembly) {
    require(is_gpu_ || (assembly.results.empty() && assembly.registers.empty()),
            "only a GPU's assembly sets values");
    for (const Expr& operand : assembly.operands) {
      check(operand);
      require(operand->lanes == 1, "an operand of assembly is a vector");
    }
    for (const Expr& each : assembly.registers) {
      check(each);
      require(each->op == Op::variable && names_.at(each->name).is_register,
              "`{}` is no register, so it cannot be set", each->name);
    }
    for (const Expr& result : assembly.results) define(result, true);
  }

  void operator()(const For& loop) {
    const bool varies = check_count(loop.count);
    require_same_type(loop.counter, loop.count);
    const size_t outer = visible_.size();
    define(loop.counter, false);
    check(loop.body, varies);
    hide_from(outer);
  }

  void operator()(const Branch& branch) {
    const bool varies = check_condition(branch.condition);
    check(branch.then, varies);
    check(branch.otherwise, varies);
  }

 private:
  struct Name {
    Expr variable;
    bool varies;  ///< The threads of a block may have different values of it.
    bool is_register;
    bool is_visible = false;
  };

  void check_block(const ThreadBlock& block) {
    require(block.threads > 0, "the block has no threads");
    require(is_index_type(block.thread), "`{}` cannot number the threads", block.thread->name);
    define(block.thread, true);
    for (const Buffer& buffer : block.shared) {
      require(buffer.scope == Buffer::Scope::shared && buffer.elements.as_integer(),
              "the block's `{}` is not shared memory of a fixed size", buffer.name);
      declare(buffer);
    }
    for (const TensorMap& map : block.tensor_maps) {
      require(find(map.buffer).scope != Buffer::Scope::shared &&
                  map.box.size() == map.extents.size() && map.box.size() == map.strides.size() + 1,
              "the tensor map `{}` is not of one rank, over global memory", map.name);
      buffers_.emplace(map.name, &find(map.buffer));
    }
  }

  void check_extent(const Buffer& buffer) {
    check_count(buffer.elements);
    if (buffer.offset) check_count(*buffer.offset);
  }

  void declare(const Buffer& buffer) {
    require(buffers_.emplace(buffer.name, &buffer).second, "the buffer `{}` is declared twice",
            buffer.name);
  }

  const Buffer& find(const std::string& buffer) const {
    const auto found = buffers_.find(buffer);
    require(found != buffers_.end(), "there is no buffer `{}`", buffer);
    return *found->second;
  }

  bool is_scratch(const std::string& buffer) const {
    return find(buffer).scope == Buffer::Scope::scratch;
  }

  const Buffer& check_access(const std::string& name, const Expr& value) const {
    const Buffer& buffer = find(name);
    if (buffer.dtype != value->dtype)
      throw Fault("`{}` holds {}, not {}", name, to_string(buffer.dtype), to_string(value->dtype));
    return buffer;
  }

  void define(const Expr& variable, bool varies, bool is_register = false) {
    require(variable->op == Op::variable, "only a variable can be defined");
    const auto [name, is_new] = names_.emplace(variable->name, Name{variable, varies, is_register});
    require(is_new, "`{}` is defined twice", variable->name);
    reveal(name->second);
  }

  void reveal(Name& name) {
    name.is_visible = true;
    visible_.push_back(&name);
  }

  void hide_from(size_t first) {
    for (; visible_.size() > first; visible_.pop_back()) visible_.back()->is_visible = false;
  }

  static void require_same_type(const Expr& variable, const Expr& value) {
    if (has_same_type(variable, value)) return;
    throw Fault("`{}` is {}, not {}", variable->name, type_text(variable), type_text(value));
  }

  /// If the body `diverges`, threads may differ in whether or how often they run it.
  void check(const Body& body, bool diverges) {
    const bool was_divergent = std::exchange(is_divergent_, is_divergent_ || diverges);
    const size_t outer = visible_.size();
    for (const Statement& statement : body) {
      statement_ = &statement;
      std::visit(*this, statement.is);
    }
    hide_from(outer);
    is_divergent_ = was_divergent;
  }

  // These three return whether the threads of a block may get different values.

  bool check_count(const Expr& count) {
    const bool varies = check(count);
    require(is_index_type(count), "a count or an offset is not an i64 or i32");
    return varies;
  }

  bool check_condition(const Expr& condition) {
    const bool varies = check(condition);
    require(has_type(condition, DType::boolean, is_gpu_ ? 1 : condition->lanes),
            "the condition is not a bool");
    return varies;
  }

  bool check(const Expr& expr) {
    if (const std::optional<std::string> fault = verify_operation(expr)) throw Fault("{}", *fault);
    if (expr->op == Op::variable) {
      const auto found = names_.find(expr->name);
      require(found != names_.end() && found->second.is_visible, "`{}` is not defined here",
              expr->name);
      require_same_type(found->second.variable, expr);
      return found->second.varies;
    }
    if (expr->op == Op::read || expr->op == Op::gather) {
      check_access(expr->name, expr);
      const bool is_plain =
          expr->op == Op::read && expr[1] == boolean(true) && expr[2] == boolean(true);
      require(!is_gpu_ || is_plain, "a GPU has no guarded read or gather");
    }
    if (expr->op == Op::address) {
      const bool is_shared = find(expr->name).scope == Buffer::Scope::shared;
      require(expr->dtype == (is_shared ? DType::u32 : DType::u64),
              "the address of `{}` is for another kind of memory", expr->name);
    }
    bool varies = false;
    for (const Expr& arg : expr->args) varies = check(arg) || varies;
    return varies;
  }

  const LoopKernel& kernel_;
  std::unordered_map<std::string_view, const Buffer*> buffers_;
  /// Each key points into its own entry's variable.
  std::unordered_map<std::string_view, Name> names_;
  std::vector<Name*> visible_;  ///< In the order of their definitions.
  const Statement* statement_ = nullptr;
  bool is_gpu_ = false;
  bool is_divergent_ = false;
};

std::optional<std::string> find_fault(const LoopKernel& kernel, std::optional<size_t> phase) {
  Verifier verifier(kernel);
  try {
    verifier.check_declarations();
    if (phase) verifier.check_phase(kernel.phases[*phase]);
    return std::nullopt;
  } catch (const Fault& fault) {
    if (!phase) return fault.what();
    if (verifier.statement() == nullptr)
      return fmt::format("{}, in phase {}", fault.what(), *phase);
    return fmt::format("{}, in `{}` of phase {}", fault.what(), heading_of(*verifier.statement()),
                       *phase);
  }
}

}  // namespace

std::optional<std::string> verify_loops(const LoopKernel& kernel) {
  std::optional<std::string> fault = find_fault(kernel, std::nullopt);
  for (size_t phase = 0; !fault && phase < kernel.phases.size(); ++phase)
    fault = find_fault(kernel, phase);
  return fault;
}

}  // namespace hone
