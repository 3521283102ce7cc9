#include "compiler/backends/cpu/lower/build_loops.h"

#include <algorithm>
#include <span>

#include "compiler/backends/cpu/instructions/byte_dot.h"
#include "compiler/backends/cpu/lower/in_order.h"
#include "compiler/backends/cpu/lower/packing.h"
#include "compiler/backends/cpu/lower/regions.h"
#include "compiler/backends/cpu/lower/register_tile.h"
#include "compiler/backends/cpu/lower/tile_registers.h"
#include "compiler/backends/cpu/lower/visible_keys.h"
#include "compiler/kernel/vector_expr.h"
#include "compiler/loops/lower/accumulation.h"
#include "compiler/schedule/cache_inputs.h"
#include "compiler/schedule/rewrites/rewrites.h"

namespace hone {
namespace {

/// A scan is a map that reads its own previous element.
Expr value_of(const Stage& stage) {
  if (stage.kind != Stage::Kind::scan) return stage.value;
  std::vector<Expr> previous = variables_for(stage.axes);
  const Expr position = previous[stage.scan_axis];
  previous[stage.scan_axis] = position - 1;
  const Expr so_far = load(stage.name, stage.value->dtype, previous);
  return combine(stage.combiner,
                 select(less(0, position), so_far, identity_of(stage.combiner, so_far->dtype)),
                 stage.value);
}

bool sums_products(const Nest& nest) {
  const Stage& stage = nest.stage;
  return stage.kind == Stage::Kind::reduce && stage.combiner == Combiner::sum &&
         stage.value->op == Op::mul;
}

bool has_tile_registers(const NestPlan& plan) {
  return plan.instruction && plan.instruction->has_tiles();
}

class LoopNestBuilder {
 public:
  /// An argument that is not in `layouts` is dense.
  LoopNestBuilder(const Structure& unpacked, const PackedKernel& kernel,
                  std::vector<Buffer> arguments, Layouts layouts, const Target& target)
      : structure_(kernel.structure),
        plan_(kernel.plan),
        prefetched_(kernel.prefetched),
        caches_(cache_inputs(unpacked.kernel)),
        builder_(instructions_of(target)),
        layouts_(std::move(layouts)),
        result_{.buffers = std::move(arguments)} {
    for (Buffer& buffer : result_.buffers) {
      const Layout dense = dense_layout(structure_.kernel.type_of(buffer.name).shape);
      buffer.elements = layouts_.emplace(buffer.name, dense).first->second.elements;
    }
    const auto lanes = static_cast<int>(target.vector_bytes() / byte_size(DType::f32));
    for (size_t nest = 0; nest < plan_.size(); ++nest) {
      // Tile registers cannot stop within a step of their reduction.
      if (plan_[nest].location.host || uses_tile_registers(nest)) continue;
      if (auto keys = VisibleKeys::find(unpacked, structure_, plan_, nest, layouts_, lanes))
        visible_keys_.emplace(nest, std::move(*keys));
    }
  }

  LoopKernel run() {
    for (size_t index = 0; index < plan_.size(); ++index) {
      if (plan_[index].location.host) continue;
      const Nest& nest = structure_.nests[index];
      const Region region = whole_region(nest.axes());
      if (!structure_.kernel.is_output(nest.tensor)) {
        add_scratch(nest.tensor, structure_.kernel.type_of(nest.tensor), region,
                    Buffer::Scope::scratch);
      }
      emit_phase({index, region});
      if (nest.stage.kind == Stage::Kind::scatter) emit_scatter(nest.stage, plan_[index].lanes);
    }
    if (std::ranges::any_of(plan_, has_tile_registers))
      std::ranges::copy(tile_register_buffers(), std::back_inserter(result_.buffers));
    // A matrix instruction reads whole vectors, but a copy at a location holds only the live lanes.
    int64_t overrun = 0;
    for (const NestPlan& plan : plan_)
      overrun =
          std::max<int64_t>(overrun, plan.instruction ? plan.instruction->operand_bytes() : 0);
    if (overrun > 0)
      result_.buffers.push_back({"padding.", Buffer::Scope::thread, DType::u8, overrun});
    return std::move(result_);
  }

 private:
  /// How far into a nest's loops lowering has come.
  struct Position {
    size_t nest;
    Region region;
    ShortReductions shortened;
    size_t depth = 0;
    std::optional<PartialResults> partial;
    std::vector<Lookahead> lookaheads;
  };

  /// Whether the nest does, or any that runs inside it.
  bool uses_tile_registers(size_t host) const {
    for (size_t nest = 0; nest <= host; ++nest) {
      if (has_tile_registers(plan_[nest]) && runs_within(plan_, nest, {host, 0})) return true;
    }
    return false;
  }

  void add_scratch(const std::string& name, const TensorType& type, const Region& region,
                   Buffer::Scope scope) {
    const Layout& layout = layouts_[name] = scratch_layout(type, region);
    result_.buffers.push_back({name, scope, storage_type(type.dtype), layout.elements});
  }

  /// The parallel loops become one loop over tasks.
  void emit_phase(Position at) {
    const NestPlan& plan = plan_[at.nest];
    std::vector<Expr> counts;
    for (size_t i = 0; i < plan.parallel_loops; ++i) {
      counts.push_back(
          simplify(steps_in(at.region[plan.loops[i].axis].extent, plan.loops[i].step)));
    }
    if (element_count(structure_.nests[at.nest].stage.type().shape) == 0) return;
    const Expr tasks = element_count(counts);
    const auto below = [](const Expr& count) {
      return Interval{0, count.as_integer() ? count->integer - 1 : Interval{}.high};
    };
    const Expr task = builder_.new_index("task", below(tasks));
    Body body = builder_.collect([&] {
      Expr rest = task;
      for (size_t i = counts.size(); i-- > 0;) {
        const Expr counter =
            builder_.bind_index(builder_.simplify(rest % counts[i]), below(counts[i]));
        Span& span = at.region[plan.loops[i].axis];
        span = piece_of(span, plan.loops[i].step, counter, builder_);
        rest = rest / counts[i];
      }
      at.depth = counts.size();
      if (!uses_tile_registers(at.nest)) return descend(at);
      with_tile_registers(builder_, [&] { descend(at); });
    });
    result_.phases.push_back({task, tasks, std::move(body)});
  }

  void descend(Position at) {
    const Nest& nest = structure_.nests[at.nest];
    const NestPlan& plan = plan_[at.nest];
    if (const auto keys = visible_keys_.find(at.nest);
        keys != visible_keys_.end() && keys->second.depth() == at.depth) {
      at.shortened = keys->second.emit(at.region, layouts_, result_.buffers, builder_);
      at.shortened.apply_to(nest, at.region);
    }
    for (const auto& [index, region] :
         regions_at(structure_, plan_, {at.nest, at.depth}, at.region, at.shortened, builder_)) {
      const std::string& tensor = structure_.nests[index].tensor;
      add_scratch(tensor, structure_.kernel.type_of(tensor), region, Buffer::Scope::thread);
      descend({index, region, at.shortened});
    }
    const std::vector<Expr> loads =
        prefetched_.empty() ? std::vector<Expr>{} : loads_of(nest.stage.value);
    for (const Expr& access : loads) {
      const auto name_of = [](const Expr& load) { return load->name; };
      const std::string& name = access->name;
      if (!prefetched_.contains(name) || !layouts_.contains(name) ||
          *std::ranges::find(loads, name, name_of) != access)
        continue;
      const int64_t bytes = byte_size(access->dtype) * std::ranges::count(loads, name, name_of);
      if (auto started = start_lookahead(nest, plan, prefetched_.at(name), access, bytes,
                                         layouts_.at(name), at.depth, at.region, builder_))
        at.lookaheads.push_back(std::move(*started));
    }
    if (at.depth == plan.register_depth) {
      emit_tile(std::move(at));
    } else if (scans_one_line(at)) {
      emit_scan_of_line(nest.stage, at.region, layouts_, builder_);
    } else {
      emit_loop(std::move(at));
    }
  }

  /// A cache comes from memory, so the next tile's part of it is not far enough ahead to fetch.
  void emit_tile(Position at) {
    const Nest& nest = structure_.nests[at.nest];
    NestPlan plan = plan_[at.nest];
    const FlatNest flat = flatten(nest, plan);
    for_each_node(flat.value, [&](const Expr& node) {
      if (node->op != Op::read || nest.stage.kind != Stage::Kind::reduce ||
          !caches_.contains(node->name))
        return;
      std::optional<Lookahead> stream = stream_of(nest, plan, node);
      if (stream && std::erase(plan.fetches, node->name) > 0)
        at.lookaheads.push_back(std::move(*stream));
    });
    emit_register_tile(nest, plan, flat, at.region, at.partial, at.lookaheads, builder_);
  }

  bool scans_one_line(const Position& at) const {
    const NestPlan& plan = plan_[at.nest];
    const size_t axis = plan.loops[at.depth].axis;
    return at.depth + 1 == plan.loops.size() && structure_.nests[at.nest].is_scanned(axis) &&
           std::ranges::count(plan.loops, axis, &NestPlan::Level::axis) == 1 && !plan.vector_axis &&
           std::ranges::max(plan.tile) == 1 &&
           std::ranges::count(plan_, NestLocation{at.nest, at.depth + 1}, &NestPlan::location) == 0;
  }

  void emit_loop(Position at) {
    const Nest& nest = structure_.nests[at.nest];
    const NestPlan::Level loop = plan_[at.nest].loops[at.depth++];
    const Span span = at.region[loop.axis];
    const bool stretches = can_stretch(at.nest, at.depth - 1, span);
    const Expr steps =
        builder_.simplify((stretches ? stretched_steps_in : steps_in)(span.extent, loop.step));
    const bool cuts_reduction = nest.is_reduced(loop.axis);
    // An empty reduction still has results to write, so it takes one empty step.
    const bool may_be_empty = cuts_reduction && builder_.bounds(steps).low < 1;
    const Expr count = may_be_empty ? maximum(steps, 1) : steps;
    if (cuts_reduction && !at.partial) at.partial = start_partial_results(nest, at.region);
    builder_.loop(nest.axes()[loop.axis].name, count, [&](const Expr& counter) {
      Span& piece = at.region[loop.axis];
      piece = may_be_empty
                  ? settle({span.begin + counter * loop.step,
                            minimum(loop.step, span.extent - counter * loop.step), loop.step},
                           builder_)
                  : (stretches ? stretched_piece_of : piece_of)(span, loop.step, counter, builder_);
      if (cuts_reduction && at.partial) {
        at.partial->is_first = at.partial->is_first & equal(counter, 0);
        at.partial->is_last = at.partial->is_last & equal(counter + 1, count);
      }
      descend(at);
    });
  }

  /// A cache block of a symbolic axis was chosen for one size. At another, a sliver of a last block
  /// would read all the other operands again for a few rows.
  bool can_stretch(size_t nest, size_t depth, const Span& span) const {
    const auto loops = std::span(plan_[nest].loops).subspan(depth);
    const size_t axis = loops.front().axis;
    const auto is_guest = [&](const NestPlan& plan) { return plan.location.host == nest; };
    return !span.capacity.as_integer() && !structure_.nests[nest].is_reduced(axis) &&
           std::ranges::count(loops, axis, &NestPlan::Level::axis) > 1 &&
           std::ranges::none_of(plan_, is_guest);
  }

  PartialResults start_partial_results(const Nest& nest, const Region& region) {
    PartialResults partial{{}, boolean(true), boolean(true)};
    for (const Expr& term : terms_of(nest.stage.value)) {
      const std::string name =
          accumulator_buffer(nest.stage.name + ".partial", partial.destinations.size());
      const TensorType type{register_type(term->dtype), nest.stage.type().shape};
      add_scratch(name, type, region, Buffer::Scope::thread);
      const Expr element = load(name, type.dtype, variables_for(nest.stage.axes));
      partial.destinations.push_back(flatten_loads(element, nest.axes(), layouts_));
    }
    return partial;
  }

  FlatNest flatten(const Nest& nest, const NestPlan& plan) const {
    const std::vector<Axis> axes = nest.axes();
    const Expr result = load(nest.tensor, nest.dtype(), variables_for(nest.stage.axes));
    FlatNest flat{flatten_loads(value_of(nest.stage), axes, layouts_),
                  {},
                  flatten_loads(result, axes, layouts_)};
    if (nest.epilogue) flat.epilogue = flatten_loads(*nest.epilogue, axes, layouts_);
    if (nest.stage.kind == Stage::Kind::map) flat.fetched = fetched_by_map(axes, plan);
    flat.may_flush = std::ranges::any_of(structure_.nests, sums_products);
    return flat;
  }

  /// The host writes its result in this piece, but this piece's operands have been read already.
  std::vector<Expr> fetched_by_map(const std::vector<Axis>& axes, const NestPlan& plan) const {
    std::vector<Expr> reads;
    for (const std::string& tensor : plan.fetches) {
      const size_t host = plan.location.host.value();
      const NestPlan::Level& loop = plan_[host].loops[plan.location.depth - 1];
      const int64_t ahead = tensor == structure_.nests[host].tensor ? 0 : loop.step;
      const std::string& axis = axes[loop.axis].name;
      const Expr element =
          load(tensor, structure_.kernel.type_of(tensor).dtype, variables_for(axes));
      reads.push_back(
          substitute(flatten_loads(element, axes, layouts_), {{axis, variable(axis) + ahead}}));
    }
    return reads;
  }

  void emit_scatter(const Stage& stage, int lanes) {
    const Expr task = builder_.new_index("task", {0, 0});
    result_.phases.push_back(
        {task, 1, builder_.collect([&] { emit_updates(stage, lanes, layouts_, builder_); })});
  }

  const Structure& structure_;
  const Plan& plan_;
  const std::map<std::string, Pack>& prefetched_;
  std::set<std::string> caches_;
  std::map<size_t, VisibleKeys> visible_keys_;  ///< By their hosts.
  LoopBuilder builder_;
  Layouts layouts_;
  LoopKernel result_;
};

}  // namespace

Instructions instructions_of(const Target& target) {
  return {.has_fma = !target.is_x86() || target.has("fma"),
          .has_rounding = !target.is_x86() || target.has("sse4.1"),
          .has_library = true,
          .scaled_bytes = target.has("avx512f") ? 64 : 0,
          .add_byte_dot = [target](const ByteDot& dot,
                                   LoopBuilder&) { return add_byte_dot(dot, target); },
          .round_to_bf16 = [target](const Expr& value) { return round_to_bf16(value, target); }};
}

LoweredKernel build_loops(const Kernel& kernel, const Schedule& schedule, const Target& target,
                          const std::optional<Slot>& slot) {
  const Kernel rewritten = apply_rewrites(kernel, schedule.rewrites);
  const Structure structure = structure_of(rewritten, schedule.stages);
  const PackedKernel packed = pack_operands(structure, schedule.stages, target);
  LoweredKernel result{.prepare = constant_part(packed.structure)};
  Layouts layouts;
  if (slot) {
    const std::string& output = rewritten.outputs[0];
    const std::optional<Layout> layout = slot_layout(
        rewritten.type_of(output).shape, kernel.type_of(kernel.outputs[0]).shape, *slot);
    HONE_CHECK(layout.has_value());
    layouts.emplace(output, *layout);
  }
  std::vector<Buffer> arguments = argument_buffers(packed.structure, result.prepare, storage_type);
  result.loops =
      LoopNestBuilder(structure, packed, std::move(arguments), std::move(layouts), target).run();
  result.loops.sizes = sizes_of(kernel);
  return result;
}

}  // namespace hone
