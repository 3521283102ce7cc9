#include "compiler/backends/gpu/lower/build_loops.h"

#include <algorithm>
#include <span>

#include "compiler/backends/gpu/instructions/assembler.h"
#include "compiler/backends/gpu/lower/lower_attention.h"
#include "compiler/backends/gpu/lower/lower_grid.h"
#include "compiler/backends/gpu/lower/matrix_product.h"
#include "compiler/backends/gpu/space/plain.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/layout.h"
#include "compiler/loops/lower/accumulation.h"
#include "compiler/loops/span.h"
#include "compiler/schedule/edit_kernel.h"
#include "compiler/schedule/rewrites/rewrites.h"

namespace hone::gpu {
namespace {

void require_types_on(const Gpu& gpu, const Structure& structure) {
  const auto check = [&](const Expr& node) { require_type_on(gpu, node); };
  for (const Nest& nest : structure.nests) {
    for (const Expr& expr : nest.stage.expressions()) for_each_node(expr, check);
    if (nest.epilogue) for_each_node(*nest.epilogue, check);
  }
}

bool is_empty(const Grid& grid) { return element_count(grid.nest->source.stage.type().shape) == 0; }

class LaunchBuilder {
 public:
  /// `start` has the sizes and the arguments.
  LaunchBuilder(const Kernel& kernel, const Gpu& gpu, LoopKernel start)
      : kernel_(kernel), gpu_(gpu), result_(std::move(start)) {}

  LoopKernel run(std::span<const Grid> grids) {
    while (!grids.empty()) {
      if (grids[0].is_scores) {
        grids = grids.subspan(1);
        continue;
      }
      const size_t count = std::ranges::find(grids, false, &Grid::joins_next) - grids.begin() + 1;
      const Grid& last = grids[count - 1];
      for (const Grid& grid : grids.first(count)) {
        const std::string& tensor = grid.nest->source.tensor;
        if (grid.kept_elements == 0 && !kernel_.is_output(tensor))
          add_scratch(tensor, kernel_.type_of(tensor));
      }
      last.split_axis ? add_split_reduction(last) : add_launch(grids.first(count));
      if (last.nest->source.stage.kind == Stage::Kind::scatter)
        add_updates(last.nest->source.stage);
      grids = grids.subspan(count);
    }
    return std::move(result_);
  }

 private:
  void add_scratch(const std::string& name, const TensorType& type) {
    result_.buffers.push_back(
        {name, Buffer::Scope::scratch, buffer_type(type.dtype), element_count(type.shape)});
  }

  void emit_launch(const Expr& blocks, int64_t threads,
                   const std::function<void(Launching&)>& emit) {
    if (blocks == 0) return;
    Instructions instructions{.has_f64 = gpu_.has_f64};
    if (gpu_.api == "cuda" && gpu_.capability >= 61)
      instructions.add_byte_dot = [](const ByteDot& dot, LoopBuilder& builder) {
        return Assembler(builder).add_byte_dot(dot);
      };
    Launching launch{.builder = LoopBuilder(std::move(instructions)), .threads = threads};
    LoopBuilder& builder = launch.builder;
    for (const std::string& size : result_.sizes)
      builder.assume(variable(size), {0, Gpu::most_blocks});
    const int64_t most_blocks = std::min(builder.bounds(blocks).high, Gpu::most_blocks);
    launch.block = builder.new_index("block", {0, most_blocks - 1});
    launch.thread = builder.new_index("thread", {0, threads - 1});
    Body body = builder.collect([&] { emit(launch); });
    result_.phases.push_back({launch.block, blocks, std::move(body),
                              ThreadBlock{launch.thread, threads, std::move(launch.shared),
                                          std::move(launch.tensor_maps)}});
  }

  void add_launch(std::span<const Grid> grids, const std::string& parts = {}) {
    if (std::ranges::all_of(grids, is_empty)) return;
    if (grids[0].matrix) {
      return emit_launch(matrix_blocks(grids[0], gpu_), grids[0].threads, [&](Launching& launch) {
        lower_matrix_product(grids[0], gpu_, launch, parts);
      });
    }
    if (grids[0].attention) {
      const auto lower = grids[0].nest->attention->row != nullptr ? lower_matrix_attention
                                                                  : lower_thread_attention;
      return emit_launch(grids[0].tile_count(), grids[0].threads,
                         [&](Launching& launch) { lower(grids[0], gpu_, launch, parts); });
    }
    const int64_t threads = std::ranges::max(grids, {}, &Grid::threads).threads;
    emit_launch(grids.back().tile_count(), threads, [&](Launching& launch) {
      for (const Grid& grid : grids) {
        const Nest& nest = grid.nest->source;
        if (grid.kept_elements > 0) {
          launch.add_shared(nest.tensor, nest.dtype(), grid.kept_elements);
          launch.origins[nest.tensor] = launch.builder.simplify(launch.block * grid.kept_elements);
        }
        if (is_empty(grid)) continue;
        lower_grid(grid, gpu_, launch, parts);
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
    const std::string name = whole.stage.name + ".parts";
    Structure structure{kernel_};
    Tuple stored;
    for (const Expr& term : terms_of(whole.stage.value)) {
      Stage parts{accumulator_buffer(name, stored.size()), whole.stage.axes,
                  integer_constant(register_type(term->dtype), 0)};
      parts.axes.insert(parts.axes.begin(), part);
      add_scratch(parts.name, parts.type());
      stored.push_back(load(parts.name, parts.value->dtype, variables_for(parts.axes)));
      structure.kernel.stages.push_back(parts);
    }
    add_launch({&grid, 1}, name);

    Nest ending = whole;
    ending.stage.inner_axes = {part};
    ending.stage.value =
        whole.stage.combiner == Combiner::tuple ? whole.stage.value.with_args(stored) : stored[0];
    if (!ending.epilogue) ending.epilogue = load(whole.stage.name, dtype, {});
    Fuser fuser(std::move(structure));
    const Grid combined = plan_grid(fuser, ending, simple_loops(ending, gpu_), gpu_);
    add_launch({&combined, 1});
  }

  /// Updates may collide, so one thread takes them in order. Only an axis that is itself one of the
  /// positions is sure to keep them apart, and threads divide those axes.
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
    const Expr destination = flatten(kernel_, element, stage.inner_axes);
    const Expr updated =
        flatten(kernel_, combine(stage.combiner, element, stage.update), stage.inner_axes);
    const Expr count = element_count(extents);
    const int64_t threads = std::min<int64_t>({64, gpu_.block_threads, bounds_of(count).high});
    if (threads < 1) return;
    emit_launch(simplify(steps_in(count, threads)), threads, [&](Launching& launch) {
      LoopBuilder& builder = launch.builder;
      const Expr number = launch.block * threads + launch.thread;
      std::vector<Positions> axes;
      for (const auto& [name, position] : split_position(apart, number))
        axes.push_back({name, {builder.simplify(position)}, {boolean(true)}});
      const std::function<void(size_t)> walk = [&](size_t depth) {
        if (depth == ordered.size()) {
          Evaluator evaluator(launch, axes);
          return evaluator.store(destination, evaluator.values(updated), boolean(true));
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
  LoopKernel result_;
};

/// Nests have their own axes, so the output's extents in the kernel only decide its addresses.
void place_output(Kernel& rewritten, const Shape& original, const Slot& slot) {
  Stage& output = *std::ranges::find(rewritten.stages, rewritten.outputs[0], &Stage::name);
  const Shape whole = slot_shape(output.type().shape, original, slot).value();
  for (size_t d = 0; d < whole.size(); ++d) output.axes[d].extent = whole[d];
}

}  // namespace

void require_type_on(const Gpu& gpu, const Expr& value) {
  if (value->dtype == DType::f64 && !gpu.has_f64)
    throw InputError("the kernel computes in f64, which this GPU lacks");
}

LoweredKernel build_loops(const Kernel& kernel, const Schedule& schedule, const Gpu& gpu,
                          const std::optional<Slot>& slot) {
  Structure structure = structure_of(apply_rewrites(kernel, schedule.rewrites), schedule.stages);
  if (!gpu.has_f64) require_types_on(gpu, structure);
  if (slot) place_output(structure.kernel, kernel.type_of(kernel.outputs[0]).shape, *slot);
  Fuser fuser(structure);
  const std::vector<Grid> grids = plan_grids(fuser, schedule.stages, gpu);
  for (size_t i = 0; i < grids.size(); ++i) {
    structure.nests[i] = grids[i].nest->source;
    for (const Stage& copy : grids[i].nest->packed) {
      structure.kernel.stages.push_back(copy);
      structure.constants.insert(copy.name);
    }
  }
  LoweredKernel result{.prepare = constant_part(structure)};
  LoopKernel start{sizes_of(kernel), argument_buffers(structure, result.prepare, buffer_type)};
  result.loops = LaunchBuilder(structure.kernel, gpu, std::move(start)).run(grids);
  return result;
}

}  // namespace hone::gpu
