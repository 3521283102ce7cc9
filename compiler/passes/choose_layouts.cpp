#include "compiler/passes/choose_layouts.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/passes/access.h"

namespace hone {
namespace {

/// The dimensions from `first` up to `end`. There are several after a grouped convolution.
struct Channels {
  size_t first;
  size_t end;
};

template <typename T>
std::vector<T> slice(const std::vector<T>& items, size_t first, size_t end) {
  return {items.begin() + static_cast<std::ptrdiff_t>(first),
          items.begin() + static_cast<std::ptrdiff_t>(end)};
}

template <typename T>
void move_last(std::vector<T>& items, Channels channels) {
  std::rotate(items.begin() + static_cast<std::ptrdiff_t>(channels.first),
              items.begin() + static_cast<std::ptrdiff_t>(channels.end), items.end());
}

/// The axes that `expr` uses, if only extents of 1 lie between them.
std::optional<Channels> run_of_axes(const Expr& expr, const std::vector<Axis>& axes) {
  const std::vector<size_t> used = axes_used(expr, axes);
  if (used.empty()) return std::nullopt;
  for (size_t axis = used.front(); axis < used.back(); ++axis) {
    if (std::ranges::count(used, axis) == 0 && axes[axis].extent != 1) return std::nullopt;
  }
  return Channels{used.front(), used.back() + 1};
}

/// A transposed convolution's last axes count the phases of its stride. Each phase has its own
/// weights, and all read the same data.
std::vector<Axis> without_phases(const StageLoad& data) {
  constexpr int64_t most_phases = 8;
  std::vector<Axis> axes = data.stage->axes;
  while (!axes.empty() && axes_used(data.load, {axes.back()}).empty() &&
         axes.back().extent.as_integer().value_or(most_phases + 1) <= most_phases)
    axes.pop_back();
  return axes;
}

/// A convolution applies the same weights at every position of its trailing axes, which makes the
/// axes that the weights do use its channels. With no window, it takes constant weights to tell it
/// from a product of matrices.
std::optional<Channels> convolution_channels(const StageLoad& data, const Expr& weights,
                                             bool are_constant) {
  const std::vector<Axis> axes = without_phases(data);
  const std::optional<Channels> channels = run_of_axes(weights, axes);
  if (!channels || channels->first == 0) return std::nullopt;
  // A narrow product for each head only looks as if it had phases.
  if (axes.size() < data.stage->axes.size() &&
      !axes_used(data.load, {axes[channels->end - 1]}).empty())
    return std::nullopt;
  const std::vector<Axis> positions = slice(axes, channels->end, axes.size());
  const auto slides = [&](const Expr& index) {
    return !axes_used(index, positions).empty() &&
           !axes_used(index, data.stage->inner_axes).empty();
  };
  const bool is_convolution = is_window(data)
                                  ? std::ranges::any_of(data.load->args, slides)
                                  : are_constant && !axes_used(data.load, positions).empty();
  return is_convolution ? channels : std::nullopt;
}

/// Dot-product instructions take neighbouring bytes. So a convolution that copies many channels of
/// bytes to pad them puts the channels last, whatever order they came in.
bool sums_byte_channels(const StageLoad& data) {
  constexpr int64_t many = 16;
  const Expr& load = data.load;
  if (byte_size(load->dtype) != 1 || load->args.size() < 3 || load[1]->op != Op::variable)
    return false;
  const auto axis = std::ranges::find(data.stage->inner_axes, load[1]->name, &Axis::name);
  return axis != data.stage->inner_axes.end() && axis->extent.as_integer().value_or(0) >= many;
}

/// Where the channels are after a reshape that mixes them with no other dimension.
std::optional<Channels> channels_after_reshape(Channels channels, const Shape& from,
                                               const Shape& to) {
  const auto splits_alike = [&](size_t to_dim, size_t from_dim) {
    return element_count(slice(to, 0, to_dim)) == element_count(slice(from, 0, from_dim));
  };
  if (!splits_alike(to.size(), from.size())) return std::nullopt;
  // The shortest run, so that extents of 1 beside the channels stay where they are.
  for (size_t first = to.size(); first-- > 0;) {
    if (!splits_alike(first, channels.first)) continue;
    for (size_t end = first + 1; end <= to.size(); ++end) {
      if (splits_alike(end, channels.end)) return Channels{first, end};
    }
  }
  return std::nullopt;
}

/// A value, or a stage inside a kernel.
struct Layout {
  enum class Origin : uint8_t { other, convolution, reshape };

  Origin origin = Origin::other;
  std::optional<Channels> channels;
  std::vector<Layout*> sources;  ///< The tensors whose channels become this one's.
  std::string region;            ///< Its name, if this is a convolution's result and could move.
  bool is_pinned = false;
  bool is_wanted = false;  ///< It leads to a reduction that runs faster with channels last.
  bool is_moved = false;
};

class LayoutChooser {
 public:
  LayoutChooser(const Block& block, const Chooser& choose) : stages_(block.nodes.size()) {
    for (size_t i = 0; i < block.nodes.size(); ++i) {
      const Node& node = block.nodes[i];
      if (const auto* call = std::get_if<KernelCall>(&node.operation)) {
        add_kernel(node, call->kernel, stages_[i]);
      } else if (std::holds_alternative<Reshape>(node.operation)) {
        add_reshape(node);
      } else {
        for_each_use(node, [&](const std::string& name) { value(name).is_pinned = true; });
      }
      for (const Value& result : node.results) shapes_.emplace(result.name, result.type.shape);
    }
    for (const std::string& name : block.results) value(name).is_pinned = true;
    decide(choose);
  }

  void apply(Block& block) {
    for (size_t i = 0; i < block.nodes.size(); ++i) {
      Node& node = block.nodes[i];
      for (Value& result : node.results) permute(result.type.shape, value(result.name));
      if (auto* call = std::get_if<KernelCall>(&node.operation)) apply(call->kernel, stages_[i]);
    }
  }

 private:
  using Tensors = std::map<std::string, Layout*>;

  Layout& value(const std::string& name) {
    Layout*& layout = values_[name];
    if (layout == nullptr) layout = &layouts_.emplace_back();
    return *layout;
  }

  void add_kernel(const Node& node, const Kernel& kernel, Tensors& tensors) {
    for (size_t i = 0; i < node.args.size(); ++i)
      tensors[kernel.inputs[i].name] = &value(node.args[i]);
    const std::set<std::string> constants = constant_tensors(kernel);
    for (const Stage& stage : kernel.stages) {
      Layout& layout = *(tensors[stage.name] = &layouts_.emplace_back());
      if (constants.contains(stage.name)) continue;
      if (const auto operands = contraction_operands(stage)) {
        for (const auto& [data, weights] :
             {*operands, std::pair(operands->second, operands->first)}) {
          const auto channels =
              convolution_channels({&stage, data}, weights, constants.contains(weights->name));
          if (!channels) continue;
          layout = {Layout::Origin::convolution, channels};
          const Shape positions = slice(stage.type().shape, channels->end, stage.axes.size());
          if (element_count(positions) != 1) layout.region = region_name(kernel);
          Layout& source = *tensors.at(data->name);
          source.is_wanted = true;
          if (!source.channels && kernel.find_stage(data->name) != nullptr &&
              sums_byte_channels({&stage, data})) {
            source.origin = Layout::Origin::convolution;
            source.channels = {1, 2};
          }
          break;
        }
      } else if (stage.kind == Stage::Kind::map || stage.kind == Stage::Kind::reduce) {
        for (const Expr& loaded : loads_of(stage))
          follow(layout, {&stage, loaded}, *tensors.at(loaded->name));
      }
    }
    for (size_t i = 0; i < node.results.size(); ++i)
      values_[node.results[i].name] = tensors.at(kernel.outputs[i]);
  }

  static void follow(Layout& layout, const StageLoad& access, Layout& source) {
    if (!source.channels) return;
    source.is_wanted |= access.stage->kind == Stage::Kind::reduce;
    const Expr channel_indices = access.load.with_args(
        slice(access.load->args, source.channels->first, source.channels->end));
    const std::optional<Channels> channels = run_of_axes(channel_indices, access.stage->axes);
    if (!channels) return;
    if (!layout.channels) layout.channels = channels;
    layout.sources.push_back(&source);
  }

  void add_reshape(const Node& node) {
    Layout& source = value(node.args[0]);
    Layout& result = value(node.results[0].name);
    if (source.channels) {
      result.channels = channels_after_reshape(*source.channels, shapes_.at(node.args[0]),
                                               node.results[0].type.shape);
    }
    result.origin = Layout::Origin::reshape;
    result.sources = {&source};
    result.is_pinned = !result.channels;
  }

  /// Both sides of a reshape are the same memory, so they move together or not at all.
  void decide(const Chooser& choose) {
    for (size_t i = layouts_.size(); i-- > 0;) {
      const Layout& layout = layouts_[i];
      for (Layout* source : layout.sources) {
        source->is_wanted |= layout.is_wanted && !layout.is_pinned;
        source->is_pinned |= layout.is_pinned && layout.origin == Layout::Origin::reshape;
      }
    }
    for (Layout& layout : layouts_) {
      const bool follows = std::ranges::any_of(layout.sources, &Layout::is_moved);
      layout.is_moved = layout.origin == Layout::Origin::reshape
                            ? follows
                            : layout.is_wanted && !layout.is_pinned &&
                                  (follows || layout.origin == Layout::Origin::convolution);
      if (layout.is_moved && !layout.region.empty()) {
        layout.is_moved =
            choose({Region::Kind::layout, layout.region, {"channels last", "channels first"}}) == 0;
      }
    }
  }

  template <typename T>
  static void permute(std::vector<T>& dims, const Layout& layout) {
    if (layout.is_moved && layout.channels) move_last(dims, *layout.channels);
  }

  static void apply(Kernel& kernel, const Tensors& tensors) {
    const auto permute_load = [&](const Expr& node) {
      if (node->op != Op::load) return node;
      std::vector<Expr> indices = node->args;
      permute(indices, *tensors.at(node->name));
      return node.with_args(std::move(indices));
    };
    for (Input& input : kernel.inputs) permute(input.type.shape, *tensors.at(input.name));
    for (Stage& stage : kernel.stages) {
      stage = stage.with_expressions([&](const Expr& expr) { return rewrite(expr, permute_load); });
      permute(stage.axes, *tensors.at(stage.name));
    }
  }

  std::deque<Layout> layouts_;  ///< Each after its sources.
  Tensors values_;
  std::vector<Tensors> stages_;  ///< Each kernel call's inputs and stages.
  std::map<std::string, Shape> shapes_;
};

}  // namespace

Function choose_layouts(const Function& function, const Chooser& choose) {
  return with_blocks(function, [&](Block block) {
    LayoutChooser(block, choose).apply(block);
    return block;
  });
}

}  // namespace hone
