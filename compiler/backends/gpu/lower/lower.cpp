#include "compiler/backends/gpu/lower/lower.h"

#include <algorithm>
#include <span>

#include "compiler/backends/cpu/lower/lower.h"
#include "compiler/backends/cpu/lower/packing.h"
#include "compiler/backends/gpu/lower/join_parts.h"
#include "compiler/backends/gpu/lower/lower_grid.h"
#include "compiler/backends/gpu/lower/narrow.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/kernel/text.h"
#include "compiler/loops/edit_loops.h"
#include "compiler/loops/span.h"
#include "compiler/loops/vector_expr.h"
#include "compiler/schedule/edit_kernel.h"
#include "compiler/schedule/rewrites/rewrites.h"

namespace hone::gpu {
namespace {

/// For each buffer that the body uses, whether it writes it.
std::map<std::string, bool> uses_of(const Body& body) {
  std::map<std::string, bool> uses;
  for_each_statement(body, [&](const Statement& statement) {
    if (const auto* let = std::get_if<Let>(&statement.is); let && let->value->op == Op::read)
      uses.try_emplace(let->value->name, false);
    if (const auto* write = std::get_if<Write>(&statement.is)) uses[write->buffer] = true;
  });
  return uses;
}

void require_no_f64(const Structure& structure) {
  const auto check = [&](const Expr& node) {
    if (node->dtype != DType::f64) return;
    throw InputError("the kernel {} computes in f64, which this GPU lacks", structure.kernel.name);
  };
  for (const Nest& nest : structure.nests) {
    for (const Expr& expr : nest.stage.expressions()) for_each_node(expr, check);
    if (nest.epilogue) for_each_node(*nest.epilogue, check);
  }
}

bool is_empty(const Grid& grid) { return element_count(grid.nest->source.stage.type().shape) == 0; }

class Lowering {
 public:
  /// The structure's nests read the packed copies.
  Lowering(const Structure& structure, const Gpu& gpu, std::vector<std::string> sizes)
      : kernel_(structure.kernel), gpu_(gpu), program_{.sizes = std::move(sizes)} {
    program_.prepare = constant_part(structure);
    for (const std::string& name : arguments_of(structure, program_.prepare))
      add_buffer(name, kernel_.type_of(name));
    program_.arguments = program_.buffers.size();
  }

  Program run(std::span<const Grid> grids) {
    while (!grids.empty()) {
      const size_t count = std::ranges::find(grids, false, &Grid::joins_next) - grids.begin() + 1;
      const Grid& last = grids[count - 1];
      for (const Grid& grid : grids.first(count)) {
        const std::string& tensor = grid.nest->source.tensor;
        if (grid.kept_elements == 0 && !kernel_.is_output(tensor))
          add_buffer(tensor, kernel_.type_of(tensor));
      }
      last.split_axis ? add_split_reduction(last) : add_launch(grids.first(count));
      if (last.nest->source.stage.kind == Stage::Kind::scatter)
        add_updates(last.nest->source.stage);
      grids = grids.subspan(count);
    }
    return std::move(program_);
  }

 private:
  void add_buffer(const std::string& name, const TensorType& type) {
    program_.buffers.push_back({name, buffer_type(type.dtype), element_count(type.shape)});
  }

  void emit_launch(const Expr& blocks, int64_t threads,
                   const std::function<void(Launching&, GridCode&)>& emit) {
    if (blocks == 0) return;
    // PTX has no library, and what stands in for one needs `f64`. OpenCL without that has its own.
    Launching launch{.builder = LoopBuilder({.has_library = !gpu_.has_f64}), .threads = threads};
    LoopBuilder& builder = launch.builder;
    Ranges ranges;
    for (const std::string& size : program_.sizes)
      builder.assume(variable(size), ranges[size] = {0, Gpu::most_blocks});
    const int64_t most_blocks = std::min(builder.bounds(blocks).high, Gpu::most_blocks);
    launch.block = builder.new_index("block", {0, most_blocks - 1});
    launch.thread = builder.new_index("thread", {0, threads - 1});
    for (const Expr& index : {launch.block, launch.thread})
      ranges[index->name] = builder.bounds(index);
    GridCode code{launch.block, launch.thread, blocks, threads};
    code.body = builder.collect([&] { emit(launch, code); });
    narrow_indices(code, ranges);
    program_.launches.push_back(std::move(code));
  }

  void add_launch(std::span<const Grid> grids, const std::string& parts = {}) {
    if (std::ranges::all_of(grids, is_empty)) return;
    Shape counts;
    for (size_t axis = 0; axis < grids.back().axes.size(); ++axis)
      counts.push_back(grids.back().block_count(axis));
    const int64_t threads = std::ranges::max(grids, {}, &Grid::threads).threads;
    emit_launch(element_count(counts), threads, [&](Launching& launch, GridCode& code) {
      for (const Grid& grid : grids) {
        const Nest& nest = grid.nest->source;
        if (grid.kept_elements > 0) {
          code.shared.push_back({nest.tensor, buffer_type(nest.dtype()), grid.kept_elements});
          launch.origins[nest.tensor] = launch.builder.simplify(launch.block * grid.kept_elements);
        }
        if (is_empty(grid)) continue;
        for (Storage& storage : lower_grid(grid, launch, parts))
          code.shared.push_back(std::move(storage));
        if (grid.joins_next) launch.builder.add({Barrier{grid.kept_elements == 0}});
      }
    });
  }

  /// Blocks write their parts, and a second launch combines them and applies the epilogue. Atomic
  /// additions would save that launch, and make results vary from run to run.
  void add_split_reduction(const Grid& grid) {
    const Nest& whole = grid.nest->source;
    const DType dtype = whole.stage.value->dtype;
    const Axis part{fresh_name(kernel_, "part"), grid.block_count(*grid.split_axis)};
    Stage parts{whole.stage.name + ".parts", whole.stage.axes,
                integer_constant(register_type(dtype), 0)};
    parts.axes.insert(parts.axes.begin(), part);
    add_buffer(parts.name, parts.type());
    add_launch({&grid, 1}, parts.name);

    Nest ending = whole;
    ending.stage.inner_axes = {part};
    ending.stage.value = load(parts.name, register_type(dtype), variables_for(parts.axes));
    if (!ending.epilogue) ending.epilogue = load(whole.stage.name, dtype, {});
    Structure structure{kernel_};
    structure.kernel.stages.push_back(parts);
    Fuser fuser(std::move(structure));
    const Grid combined = plan_grid(fuser, ending, simple_loops(ending, gpu_));
    add_launch({&combined, 1});
  }

  /// Updates may collide, so one thread takes them in order. Only an axis that is itself one of the
  /// positions is sure to keep them apart, and those axes are shared out.
  void add_updates(const Stage& stage) {
    std::vector<Axis> apart;
    std::vector<Axis> ordered;
    Shape extents;
    for (const Axis& axis : stage.inner_axes) {
      const bool is_position = std::ranges::count(stage.positions, variable(axis.name)) > 0;
      (is_position ? apart : ordered).push_back(axis);
      if (is_position) extents.push_back(axis.extent);
    }
    const Expr element = load(stage.name, stage.value->dtype, stage.positions);
    const Expr place = flatten(kernel_, element, stage.inner_axes);
    const Expr updated =
        flatten(kernel_, combine(stage.combiner, element, stage.update), stage.inner_axes);
    const Expr count = element_count(extents);
    const int64_t threads = std::min<int64_t>({64, gpu_.block_threads, bounds_of(count).high});
    if (threads < 1) return;
    emit_launch(simplify(steps_in(count, threads)), threads, [&](Launching& launch, GridCode&) {
      LoopBuilder& builder = launch.builder;
      const Expr number = launch.block * threads + launch.thread;
      std::vector<Positions> axes;
      for (const auto& [name, position] : split_position(apart, number))
        axes.push_back({name, {builder.simplify(position)}, {boolean(true)}});
      const std::function<void(size_t)> walk = [&](size_t depth) {
        if (depth == ordered.size()) {
          Evaluator evaluator(launch, axes);
          return evaluator.store(place, evaluator.values(updated), boolean(true));
        }
        builder.loop("update", ordered[depth].extent, [&](const Expr& counter) {
          axes.push_back({ordered[depth].name, {counter}, {boolean(true)}});
          walk(depth + 1);
        });
      };
      builder.branch(less(number, count), [&] { walk(0); });
    });
  }

  const Kernel& kernel_;
  const Gpu& gpu_;
  Program program_;
};

Program lower_part(const Kernel& kernel, const Schedule& schedule, const Gpu& gpu) {
  Structure structure = structure_of(apply_rewrites(kernel, schedule.rewrites), schedule.stages);
  if (!gpu.has_f64) require_no_f64(structure);
  Fuser fuser(structure);
  const std::vector<Grid> grids = plan_grids(fuser, schedule.stages, gpu);
  for (size_t i = 0; i < grids.size(); ++i) {
    structure.nests[i] = grids[i].nest->source;
    for (const Stage& copy : grids[i].nest->packed) {
      structure.kernel.stages.push_back(copy);
      structure.constants.insert(copy.name);
    }
  }
  return Lowering(structure, gpu, sizes_of(kernel)).run(grids);
}

void list_parameters(Program& program, const Kernel& kernel, const Gpu& gpu) {
  for (GridCode& launch : program.launches) {
    const std::map<std::string, bool> uses = uses_of(launch.body);
    if (uses.contains(failure_flag) && !std::exchange(program.checks_indices, true))
      program.buffers.push_back({failure_flag, DType::i32, 1});
    for (size_t i = 0; i < program.buffers.size(); ++i) {
      const auto use = uses.find(program.buffers[i].name);
      if (use != uses.end()) launch.parameters.push_back({i, use->second});
    }
    // Each takes 8 bytes of what the API guarantees, and OpenCL's buffers come with an offset.
    const bool is_opencl = gpu.api == "opencl";
    const size_t most = ((is_opencl ? 128 : 512) - program.sizes.size()) / (is_opencl ? 2 : 1);
    if (launch.parameters.size() > most) {
      throw InputError("{} uses {} tensors at once, but {} can pass only {}", kernel.name,
                       launch.parameters.size(), gpu.api, most);
    }
  }
}

}  // namespace

Program lower(const Kernel& kernel, const Schedule& schedule, const Target& target) {
  const Gpu& gpu = target.gpu.value();
  const std::vector<GuardedPart> parts = guarded_parts(kernel, schedule, target);
  std::vector<Program> lowered;
  for (const GuardedPart& part : parts)
    lowered.push_back(lower_part(part.kernel, part.schedule, gpu));
  Program program = parts.empty() ? lower_part(kernel, schedule, gpu)
                                  : join_parts(kernel, parts, std::move(lowered));
  list_parameters(program, kernel, gpu);
  return program;
}

std::string to_text(const Program& program) {
  std::string text;
  const auto declare = [&](std::string_view kind, const Storage& storage) {
    text += fmt::format("{} {}: {}[{}]\n", kind, storage.name, to_string(storage.dtype),
                        hone::to_text(storage.elements));
  };
  for (size_t i = 0; i < program.buffers.size(); ++i)
    declare(i < program.arguments ? "argument" : "scratch", program.buffers[i]);
  for (const GridCode& launch : program.launches) {
    for (const Storage& storage : launch.shared) declare("shared", storage);
    text += hone::to_text(
        fmt::format("launch {} < {}, {} < {}", launch.block->name, hone::to_text(launch.blocks),
                    launch.thread->name, launch.threads),
        launch.body);
  }
  return text;
}

}  // namespace hone::gpu
