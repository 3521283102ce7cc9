#include "compiler/passes/fuse.h"

#include <algorithm>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/passes/access.h"
#include "compiler/passes/align_factors.h"
#include "compiler/passes/dataflow.h"
#include "compiler/passes/pieces.h"
#include "compiler/passes/quantized.h"

namespace hone {
namespace {

using Edge = Dataflow::Edge;

/// Tries to fuse along an edge, and says whether it did.
using Step = std::function<bool(Dataflow& flow, const Edge& edge)>;

/// Whether to fuse `producer` into the `consumer` that alone reads it, as `input`.
using Rule = bool (*)(const Kernel& producer, const Kernel& consumer, const std::string& input);

/// Visits consumers in order, and lets each take in producers for as long as it can. Taking in both
/// sides of a diamond makes it the only reader of the diamond's top.
Function fuse_by(const Function& function, const Step& step) {
  return with_blocks(function, [&](Block block) {
    Dataflow flow(std::move(block));
    for (size_t node = 0; node < flow.size();) {
      const auto fuses = [&](const Edge& edge) { return step(flow, edge); };
      if (std::ranges::none_of(flow.edges_into(node), fuses)) ++node;
    }
    return std::move(flow).finish();
  });
}

/// Whether one concatenation would go into another, and each element then choose among many parts.
bool joins_many(const Kernel& producer, const Kernel& consumer, const std::string& input) {
  constexpr size_t most_parts = 8;
  const auto guards = [](const StageLoad& access) { return is_guarded(*access.stage); };
  return producer.inputs.size() + consumer.inputs.size() - 1 > most_parts &&
         std::ranges::any_of(producer.stages, is_guarded) &&
         std::ranges::any_of(accesses_to(consumer, input), guards);
}

bool holds(Rule rule, const Dataflow& flow, const Edge& edge) {
  const Kernel& producer = flow.producer(edge);
  const Kernel& consumer = flow.consumer(edge);
  return edge.is_only_use && rule(producer, consumer, edge.input) &&
         !joins_many(producer, consumer, edge.input);
}

Function fuse_where(const Function& function, Rule rule) {
  return fuse_by(function, [&](Dataflow& flow, const Edge& edge) {
    return holds(rule, flow, edge) && flow.fuse(edge);
  });
}

bool is_elementwise(const Kernel& kernel) { return combining_stages(kernel).empty(); }

bool is_reduction(const Stage* stage) { return stage->kind == Stage::Kind::reduce; }

bool has_only_plain_reductions(const Kernel& kernel) {
  return std::ranges::all_of(combining_stages(kernel),
                             [](const Stage* stage) { return is_plain_reduction(*stage); });
}

/// Whether the consumer is element-wise, and its one output reads `input` in place.
bool maps_in_place(const Kernel& consumer, const std::string& input) {
  if (!is_elementwise(consumer) || consumer.outputs.size() != 1) return false;
  const std::optional<StageLoad> access = sole_access(consumer, input);
  return access && consumer.is_output(access->stage->name) &&
         is_permutation(*access, consumer.type_of(input).shape);
}

bool reads_by_rows(const Kernel& consumer, const std::string& input, size_t leading_axes) {
  return std::ranges::all_of(accesses_to(consumer, input), [&](const StageLoad& access) {
    return common_rows(access, consumer.type_of(input).shape) >= leading_axes;
  });
}

bool reads_whole_rows(const Kernel& consumer, const std::string& input) {
  const size_t rank = consumer.type_of(input).shape.size();
  return rank >= 2 && reads_by_rows(consumer, input, rank - 1);
}

bool normalises_rows(const Kernel& producer, const Kernel& consumer, const std::string& input) {
  return sole_contraction(producer) && !is_elementwise(consumer) &&
         has_only_plain_reductions(consumer) && reads_whole_rows(consumer, input);
}

bool chains_reductions(const Kernel& producer, const Kernel& consumer, const std::string& input) {
  return !is_elementwise(producer) && !is_elementwise(consumer) &&
         can_run_piecewise(producer, consumer, input);
}

/// Whether the access slides a window along every dimension that it reduces, so mixes no channels.
bool is_depthwise(const StageLoad& access) {
  return is_window(access) && std::ranges::all_of(access.load->args, [&](const Expr& index) {
           return axes_used(index, access.stage->inner_axes).empty() ||
                  !axes_used(index, access.stage->axes).empty();
         });
}

/// Whether `operand` is `input`, or a stage that reads it, such as its padding.
bool comes_from(const Kernel& kernel, const std::string& operand, const std::string& input) {
  const std::optional<StageLoad> access = sole_access(kernel, input);
  return access && (operand == input || operand == access->stage->name);
}

/// Edges to be fused together, each from the consumer of the one before.
using Chain = std::vector<Edge>;

/// The chain that ends in `last`, which is empty if those kernels cannot run piece by piece.
Chain chain_to(const Dataflow& flow, const Edge& last) {
  if (!holds(chains_reductions, flow, last)) return {};
  for (const Edge& before : flow.edges_into(last.producer)) {
    if (holds(normalises_rows, flow, before)) return {before, last};
  }
  return {last};
}

bool is_attention(const Dataflow& flow, const Chain& chain) {
  return chain.size() == 2 && is_product_of_activations(flow.producer(chain[0])) &&
         is_product_of_activations(flow.consumer(chain[1])) &&
         reads_whole_rows(flow.consumer(chain[1]), chain[1].input);
}

bool is_pointwise_then_depthwise(const Dataflow& flow, const Chain& chain) {
  const Kernel& consumer = flow.consumer(chain[0]);
  const std::optional<Contraction> first = sole_contraction(flow.producer(chain[0]));
  const std::optional<Contraction> second = sole_contraction(consumer);
  if (!first || !second || !first->has_weights || first->has_window()) return false;
  const StageLoad& data = is_window(second->first) ? second->first : second->second;
  return is_depthwise(data) && comes_from(consumer, data.load->name, chain[0].input);
}

/// Fuses the chain if that is what is chosen for its region, and says whether it did.
bool offer(Dataflow& flow, const Chain& chain, bool is_default, const Chooser& choose) {
  Region region{Region::Kind::fusion, region_name(flow.producer(chain[0])), {"apart", "fused"}};
  for (const Edge& edge : chain) region.name += ", " + region_name(flow.consumer(edge));
  if (is_default) std::ranges::reverse(region.alternatives);
  return region.alternatives[choose(region)] == "fused" &&
         std::ranges::all_of(chain, [&](const Edge& edge) { return flow.fuse(edge); });
}

}  // namespace

Function fuse_views(const Function& function) {
  return fuse_by(function, [](Dataflow& flow, const Edge& edge) {
    const Kernel& producer = flow.producer(edge);
    const bool is_free = constant_tensors(producer).contains(producer.outputs[0]) ||
                         (producer.stages.size() == 1 && is_view(producer.stages[0]) &&
                          std::ranges::none_of(accesses_to(flow.consumer(edge), edge.input),
                                               is_indirect, &StageLoad::load));
    return is_free && flow.fuse(edge, Dataflow::Naming::consumer);
  });
}

Function fuse_dequantizations(const Function& function) {
  return fuse_by(function, [](Dataflow& flow, const Edge& edge) {
    return dequantizes(flow.producer(edge)) && flow.fuse(edge, Dataflow::Naming::consumer);
  });
}

Function fuse_quantizations(const Function& function) {
  return fuse_where(function,
                    [](const Kernel& producer, const Kernel& consumer, const std::string& input) {
                      return is_8_bit(consumer.type_of(consumer.outputs[0]).dtype) &&
                             !is_8_bit(consumer.type_of(input).dtype) &&
                             std::ranges::all_of(combining_stages(producer), is_reduction) &&
                             maps_in_place(consumer, input);
                    });
}

Function fuse_maps(const Function& function) {
  return fuse_where(function,
                    [](const Kernel& producer, const Kernel& consumer, const std::string& input) {
                      return is_elementwise(producer) && maps_in_place(consumer, input);
                    });
}

Function fuse_epilogues(const Function& function) {
  return fuse_where(function,
                    [](const Kernel& producer, const Kernel& consumer, const std::string& input) {
                      const std::vector<const Stage*> stages = combining_stages(producer);
                      return !stages.empty() && std::ranges::all_of(stages, is_reduction) &&
                             maps_in_place(consumer, input);
                    });
}

Function fuse_rows(const Function& function) {
  return fuse_where(
      function, [](const Kernel& producer, const Kernel& consumer, const std::string& input) {
        return has_only_plain_reductions(producer) && has_only_plain_reductions(consumer) &&
               reads_by_rows(consumer, input, 1);
      });
}

Function fuse_pieces(const Function& function, bool launches_stages, const Chooser& choose) {
  const auto fuse_chains = [&](const Function& before, bool by_default) {
    return fuse_by(before, [&](Dataflow& flow, const Edge& edge) {
      const Chain chain = chain_to(flow, edge);
      if (chain.empty()) return false;
      const bool is_default = is_attention(flow, chain) ||
                              (!launches_stages && is_pointwise_then_depthwise(flow, chain));
      return is_default == by_default && offer(flow, chain, is_default, choose);
    });
  };
  // The defaults go first, so that no other region takes a kernel from them.
  const Function usual = fuse_chains(function, true);
  return launches_stages ? usual : fuse_chains(usual, false);
}

Function fuse_prologues(const Function& function, const Chooser& choose) {
  const Rule is_prologue = [](const Kernel& producer, const Kernel& /*consumer*/,
                              const std::string& /*input*/) { return is_elementwise(producer); };
  return fuse_by(function, [&](Dataflow& flow, const Edge& edge) {
    if (!holds(is_prologue, flow, edge)) return false;
    const Kernel& producer = flow.producer(edge);
    const bool is_region = producer.inputs.size() > 1 && is_guarded(producer.stages.back()) &&
                           sole_contraction(flow.consumer(edge));
    return is_region ? offer(flow, {edge}, true, choose) : flow.fuse(edge);
  });
}

Function fuse_prologues_keeping_runs(const Function& function) {
  return fuse_where(function,
                    [](const Kernel& producer, const Kernel& consumer, const std::string& input) {
                      return is_elementwise(producer) && !breaks_runs(producer, consumer, input);
                    });
}

}  // namespace hone
