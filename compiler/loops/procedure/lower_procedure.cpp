#include "compiler/loops/procedure/lower_procedure.h"

#include <algorithm>

#include "compiler/kernel/procedure.h"
#include "compiler/loops/edit_loops.h"
#include "compiler/loops/gpu_launch.h"
#include "compiler/loops/span.h"
#include "compiler/loops/verify_loops.h"
#include "compiler/schedule/schedule.h"

namespace hone::procedure {
namespace {

using Kind = Step::Kind;
using Mark = Step::Mark;
using Steps = std::span<const Step>;

/// Of a `parallel` loop on a GPU.
constexpr int64_t usual_threads = 64;

/// Loops of one mark, each of which holds only the next.
struct Grid {
  explicit Grid(const Step& outermost) {
    constexpr double most_iterations = 0x1p48;
    double iterations = 1;
    for (const Step* loop = &outermost;; loop = loop->body.data()) {
      loops.push_back(loop);
      counts.push_back(simplify(maximum(loop->operands[1] - loop->operands[0], 0)));
      iterations *= static_cast<double>(counts.back().as_integer().value_or(1));
      if (iterations > most_iterations)
        throw InputError("{} loops can have at most 2^48 iterations", to_string(loop->mark));
      if (loop->body.size() != 1 || loop->body[0].mark != loop->mark) return;
    }
  }

  Steps body() const { return loops.back()->body; }
  Expr size() const { return element_count(counts); }

  std::vector<const Step*> loops;
  Shape counts;
};

Shape extents_of(const Step& array) {
  Shape shape;
  for (const Expr& extent : array.operands) shape.push_back(simplify(maximum(extent, 0)));
  require_within_limits({array.dtype, shape});
  return shape;
}

/// Builds one phase.
class PhaseBuilder {
 public:
  /// `lasting` has the kernel's tensors, and what earlier phases left for later ones.
  PhaseBuilder(LoopKernel& loops, const Arrays& lasting, const Machine& machine, bool ignores_marks)
      : loops_(loops),
        machine_(machine),
        builder_(machine.instructions),
        values_(builder_, lasting, machine.is_gpu()),
        statements_(builder_, values_, machine, ignores_marks,
                    [this](const Step& step) { return allocate(step); }),
        task_(builder_.new_variable(machine.is_gpu() ? "block" : "task", 0)),
        thread_(builder_.new_variable("thread", 0)) {}

  /// `kept` are the places of those of its declarations that later phases use.
  void add_serial(Steps steps, std::map<const Step*, Array> kept) {
    placed_ = std::move(kept);
    add(1, 1, [&] { statements_.lower(steps); });
  }

  void add_grid(const Step& loop) {
    const Grid grid(loop);
    if (machine_.is_gpu() && loop.mark == Mark::block) return add_blocks(grid);
    const Expr size = grid.size();
    const auto run = [&](const Expr& number) {
      at(grid, number, [&] { statements_.lower(grid.body()); });
    };
    if (machine_.is_gpu()) {
      const int64_t threads = std::min(usual_threads, machine_.block_threads);
      return add(simplify(steps_in(size, threads)), threads, [&] {
        const Expr number = builder_.bind(task_ * threads + thread_);
        builder_.add({Branch{less(number, size), builder_.collect([&] { run(number); })}});
      });
    }
    const Expr share = simplify(maximum(steps_in(size, machine_.most_tasks), 1));
    add(simplify((size + share - 1) / share), 1, [&] {
      const Expr turn = builder_.new_variable(loop.name, 0);
      const Expr first = builder_.bind(task_ * share);
      builder_.add({For{turn, minimum(share, size - first),
                        builder_.collect([&] { run(builder_.bind(first + turn)); })}});
    });
  }

  /// A GPU's threads do it together.
  void add_clearing(const Array& array) {
    if (!machine_.is_gpu()) return add(1, 1, [&] { statements_.clear(array, 0, 1); });
    const Expr count = element_count(array.shape);
    const int64_t threads = std::min(usual_threads, machine_.block_threads);
    add(simplify(steps_in(count, threads)), threads, [&] {
      const Expr number = builder_.bind(task_ * threads + thread_);
      builder_.add({Branch{less(number, count),
                           {{Write{array.buffer, number, integer_constant(array.stored_as, 0)}}}}});
    });
  }

 private:
  void add(const Expr& tasks, int64_t threads, const std::function<void()>& emit) {
    all_threads_ = simplify(tasks * threads);
    threads_ = threads;
    Phase phase{task_, tasks, builder_.collect(emit)};
    if (machine_.is_gpu()) phase.block = {thread_, threads, std::move(shared_)};
    if (machine_.is_gpu() && gpu::shared_offsets(*phase.block).back() > machine_.shared_bytes)
      throw IllegalSchedule("a block's arrays take more than this GPU's {} bytes of shared memory",
                            machine_.shared_bytes);
    if (tasks != 0) loops_.phases.push_back(std::move(phase));
  }

  /// Runs `work` with the grid's counters at its iteration `number`.
  void at(const Grid& grid, Expr number, const std::function<void()>& work) {
    Indices& indices = values_.indices();
    std::vector<Expr> positions(grid.loops.size());
    for (size_t i = positions.size(); i-- > 0;) {
      positions[i] = i == 0 ? number : builder_.bind(number % grid.counts[i]);
      if (i > 0) number = builder_.bind(number / grid.counts[i]);
    }
    for (size_t i = 0; i < positions.size(); ++i) {
      const Step& loop = *grid.loops[i];
      const Expr counter = indices.open_loop(simplify(loop.operands[1] - loop.operands[0]), false);
      indices.place(counter, positions[i]);
      values_.define_term(loop.name, Polynomial(loop.operands[0] + counter).to_expr());
    }
    work();
    for (size_t i = 0; i < positions.size(); ++i) indices.close_loop();
  }

  void add_blocks(const Grid& blocks) {
    const Grid threads(blocks.body().back());
    const int64_t count = threads.size().as_integer().value_or(0);
    if (count < 1 || count > machine_.block_threads)
      throw IllegalSchedule("a block needs a fixed number of threads, from 1 to {}",
                            machine_.block_threads);
    add(blocks.size(), count, [&] {
      at(blocks, task_, [&] {
        for (const Step& step : blocks.body().first(blocks.body().size() - 1))
          step.kind == Kind::array ? share(step) : statements_.lower({&step, 1});
        at(threads, thread_, [&] { statements_.lower(threads.body()); });
      });
    });
  }

  void share(const Step& declaration) {
    const Array array = new_array(declaration);
    if (!static_shape(array.shape))
      throw InputError("the block's array '{}' needs a fixed size", declaration.name);
    shared_.push_back({array.buffer, Buffer::Scope::shared, array.stored_as,
                       std::max<int64_t>(element_count(array.shape)->integer, 1)});
    values_.define_array(declaration.name, array);
    if (!declaration.is_cleared) return;
    statements_.clear(array, values_.indices().unknown(thread_), threads_);
    builder_.add({Barrier{}});
  }

  Array new_array(const Step& declaration) const {
    return {fmt::format("{}.{}", declaration.name, loops_.buffers.size() + shared_.size()),
            machine_.stored_as(declaration.dtype), extents_of(declaration)};
  }

  /// A GPU's thread has a slice of scratch for its arrays.
  std::optional<Array> allocate(const Step& declaration) {
    if (!placed_.contains(&declaration)) {
      if (declaration.kind != Kind::array) return std::nullopt;
      const Array& array = placed_[&declaration] = new_array(declaration);
      loops_.buffers.push_back({array.buffer,
                                machine_.is_gpu() ? Buffer::Scope::scratch : Buffer::Scope::thread,
                                array.stored_as,
                                machine_.is_gpu() ? simplify(slice_of(array) * all_threads_)
                                                  : element_count(array.shape)});
    }
    Array array = placed_.at(&declaration);
    if (machine_.is_gpu() && all_threads_ != 1)
      array.start =
          values_.indices().unknown(builder_.bind(task_ * threads_ + thread_)) * slice_of(array);
    return array;
  }

  static Expr slice_of(const Array& array) {
    return simplify(steps_in(element_count(array.shape), gpu::widest_vector_bytes) *
                    gpu::widest_vector_bytes);
  }

  LoopKernel& loops_;
  const Machine& machine_;
  LoopBuilder builder_;
  Values values_;
  Statements statements_;
  Expr task_;
  Expr thread_;
  Expr all_threads_;
  int64_t threads_ = 1;
  std::vector<Buffer> shared_;
  std::map<const Step*, Array> placed_;
};

std::set<std::string> names_in(Steps steps) {
  const std::vector<Step> all(steps.begin(), steps.end());
  std::set<std::string> names = tensors_used({.steps = all});
  for_each_node(all, [&](const Expr& node) { names.insert(node->name); });
  return names;
}

/// A GPU's vectors are only read, shuffled and written.
void require_fit_for_gpu(LoopKernel loops) {
  const std::function<void(const Expr&)> check = [&](const Expr& node) {
    const bool moves = node->op == Op::read || node->op == Op::shuffle || node->op == Op::variable;
    const bool fits = (node->lanes == 2 || node->lanes == 4) &&
                      node->lanes * byte_size(node->dtype) <= gpu::widest_vector_bytes &&
                      node->dtype != DType::boolean;
    if (node->op == Op::intrinsic || (node->lanes > 1 && (!moves || !fits)) ||
        (node->op == Op::bitcast && node[0]->lanes > 1))
      throw InputError(
          "a GPU can only read, shuffle and write vectors, of 2 or 4 lanes and up to 16 bytes");
    for (const Expr& arg : node->args)
      check(node->op == Op::shuffle && arg->op == Op::broadcast ? arg[0] : arg);
  };
  for_each_statement(loops, [&](Statement& statement) {
    change_operands(statement, [&](const Expr& operand) { return check(operand), operand; });
  });
  if (const std::optional<std::string> fault = verify_loops(loops))
    throw InputError("on a GPU, {}", *fault);
}

}  // namespace

LoopKernel lower_procedure(LoopKernel loops, const Kernel& kernel,
                           const std::vector<int64_t>& values, const Machine& machine,
                           bool ignores_marks) {
  Arrays lasting;
  for (const Buffer& buffer : loops.buffers) {
    if (kernel.find_input(buffer.name) == nullptr && kernel.find_stage(buffer.name) == nullptr)
      continue;
    lasting[buffer.name] = {buffer.name, buffer.dtype, kernel.type_of(buffer.name).shape, 0,
                            !kernel.is_output(buffer.name)};
  }
  std::vector<Step> all = with_values(kernel.procedure.value(), values);
  const auto is_grid = [&](const Step& step) {
    return step.mark >= Mark::parallel && (machine.is_gpu() || !ignores_marks);
  };
  const auto phase = [&] { return PhaseBuilder(loops, lasting, machine, ignores_marks); };
  for (auto first = all.begin(); first != all.end();) {
    if (is_grid(*first)) {
      phase().add_grid(*first++);
      continue;
    }
    const auto end = std::find_if(first, all.end(), is_grid);
    const std::set<std::string> used_later = names_in({end, all.end()});
    std::map<const Step*, Array> kept;
    for (Step& step : std::span(first, end)) {
      if (step.kind > Kind::array || !used_later.contains(step.name)) continue;
      const bool is_array = step.kind == Kind::array;
      if (!is_array && step.operands[0]->lanes > 1)
        throw InputError("the vector '{}' cannot pass to another phase", step.name);
      const Array& array = kept[&step] = {
          fmt::format("{}.{}", step.name, loops.buffers.size()),
          machine.stored_as(is_array ? step.dtype : register_type(step.operands[0]->dtype)),
          is_array ? extents_of(step) : Shape()};
      loops.buffers.push_back(
          {array.buffer, Buffer::Scope::scratch, array.stored_as, element_count(array.shape)});
      if (is_array && std::exchange(step.is_cleared, false)) phase().add_clearing(array);
    }
    if (!std::all_of(first, end, [](const Step& step) { return step.kind == Kind::array; }))
      phase().add_serial({first, end}, kept);
    for (const auto& [declaration, array] : kept) lasting[declaration->name] = array;
    first = end;
  }
  if (machine.is_gpu()) require_fit_for_gpu(loops);
  return loops;
}

}  // namespace hone::procedure
