#include "convolution.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <span>

namespace npu {
namespace {

using Tensor = hone_plugin_tensor;
using Expression = hone_expression;

struct Unsupported {};

void require(bool condition) {
  if (!condition) throw Unsupported{};
}

bool is(const char* text, std::string_view expected) { return text == expected; }

std::span<const Expression* const> operands_of(const Expression& value) {
  return {value.operands, value.operand_count};
}

Element element_of(const char* type) {
  if (is(type, "u8")) return Element::u8;
  if (is(type, "i8")) return Element::i8;
  require(is(type, "i32") || is(type, "f32"));
  return Element::word;
}

/// A sum's axes are the batch, row, column and channel, and then those that it reduces.
enum Axis : size_t { channel_axis = 3, in_channel_axis, row_tap_axis, column_tap_axis, axis_count };

/// An index, as a factor for each axis and an offset. An axis of one element gets no factor.
struct Affine {
  std::array<int64_t, axis_count> factors{};
  int64_t offset = 0;

  bool operator==(const Affine&) const = default;
};

Affine axis_of(const Tensor& stage, size_t axis, int64_t factor = 1) {
  Affine index;
  if (stage.extents[axis] > 1) index.factors.at(axis) = factor;
  return index;
}

Affine add(Affine sum, const Affine& term, int64_t times = 1) {
  for (size_t i = 0; i < axis_count; ++i) sum.factors[i] += term.factors[i] * times;
  sum.offset += term.offset * times;
  return sum;
}

Affine affine(const Tensor& stage, const Expression& index) {
  if (is(index.op, "constant")) return {.offset = index.integer};
  if (is(index.op, "axis")) return axis_of(stage, index.integer);
  require(index.operand_count == 2);
  const Affine left = affine(stage, *index.operands[0]);
  const Affine right = affine(stage, *index.operands[1]);
  if (is(index.op, "add")) return add(left, right);
  if (is(index.op, "sub")) return add(left, right, -1);
  require(is(index.op, "mul") && right == Affine{.offset = right.offset});
  return add({}, left, right.offset);
}

class Matcher {
 public:
  explicit Matcher(const hone_plugin_kernel& kernel)
      : tensors_(kernel.tensors, kernel.tensor_count) {}

  Convolution match() {
    for (const Tensor& tensor : tensors_) {
      const int64_t elements =
          std::reduce(tensor.extents, tensor.extents + tensor.rank, int64_t{1}, std::multiplies());
      require(elements > 0 && elements < INT32_MAX / (lanes * lanes));  // Padded, it fits a DMA.
      if (is(tensor.kind, "sum") && tensor.is_constant == 0) sums_ = &tensor;
    }
    require(sums_ != nullptr && std::ranges::count(tensors_, 1, &Tensor::is_output) == 1);
    match_product();
    const Tensor& output = *std::ranges::find(tensors_, 1, &Tensor::is_output);
    result_.output = {output.name, element_of(output.type)};
    read_tile(output);
    require(depends_on_sums(output));
    return result_;
  }

 private:
  const Tensor& loaded_by(const Expression& load) const {
    require(is(load.op, "load"));
    return tensors_[load.integer];
  }

  void match_product() {
    const Tensor& sums = *sums_;
    require(sums.rank == 4 && sums.reduced_rank == 3 && is(sums.type, "i32") &&
            is(sums.value->op, "mul"));
    for (const Expression* factor : operands_of(*sums.value))
      require(is(factor->op, "cast") && loaded_by(*factor->operands[0]).rank == 4);
    const Expression& input = *sums.value->operands[0]->operands[0];
    const Expression& weight = *sums.value->operands[1]->operands[0];
    require(is(weight.type, "i8") && element_of(input.type) != Element::word);
    for (size_t i = 0; i < 4; ++i)
      require(affine(sums, *weight.operands[i]) == axis_of(sums, channel_axis + i));
    result_.weights = loaded_by(weight).name;
    result_.batch = static_cast<int32_t>(sums.extents[0]);
    result_.out_channels = static_cast<int32_t>(sums.extents[channel_axis]);
    result_.in_channels = static_cast<int32_t>(sums.extents[in_channel_axis]);
    result_.has_channels_first = affine(sums, *input.operands[3]) != axis_of(sums, in_channel_axis);

    const size_t rows = result_.has_channels_first ? 2 : 1;
    const size_t channels = result_.has_channels_first ? 1 : 3;
    const Tensor& source = loaded_by(input);
    require(affine(sums, *input.operands[0]) == axis_of(sums, 0) &&
            affine(sums, *input.operands[channels]) == axis_of(sums, in_channel_axis) &&
            source.extents[channels] == result_.in_channels);
    result_.rows = window_of(*input.operands[rows], source.extents[rows], 1, row_tap_axis);
    result_.columns =
        window_of(*input.operands[rows + 1], source.extents[rows + 1], 2, column_tap_axis);
    result_.input = {source.name, element_of(source.type)};
    if (!result_.has_channels_first) pad_by_dma(source);
  }

  Window window_of(const Expression& index, int64_t inputs, size_t axis, size_t tap_axis) const {
    const Affine found = affine(*sums_, index);
    const int64_t stride = std::max<int64_t>(found.factors.at(axis), 1);
    const int64_t dilation = std::max<int64_t>(found.factors.at(tap_axis), 1);
    require(add(add({.offset = found.offset}, axis_of(*sums_, axis, stride)),
                axis_of(*sums_, tap_axis, dilation)) == found);
    const auto narrow = [](int64_t value) { return static_cast<int32_t>(value); };
    return {narrow(inputs),
            narrow(sums_->extents[axis]),
            narrow(sums_->extents[tap_axis]),
            narrow(stride),
            narrow(dilation),
            narrow(found.offset)};
  }

  /// The range of each axis in which a condition holds.
  using Box = std::array<std::pair<int64_t, int64_t>, 4>;

  static void cut_to(const Expression& condition, Box& box) {
    if (is(condition.op, "bit_and")) {
      for (const Expression* part : operands_of(condition)) cut_to(*part, box);
      return;
    }
    const bool is_upper = is(condition.op, "less");
    require(is_upper || is(condition.op, "less_equal"));
    const Expression& axis = *condition.operands[is_upper ? 0 : 1];
    const Expression& bound = *condition.operands[is_upper ? 1 : 0];
    require(is(axis.op, "axis") && is(bound.op, "constant"));
    auto& [low, high] = box.at(axis.integer);
    if (is_upper)
      high = std::min(high, bound.integer);
    else
      low = std::max(low, bound.integer);
  }

  /// If the input only pads another tensor, reads that one. Otherwise the host computes the input.
  void pad_by_dma(const Tensor& padded) try {
    require(is(padded.kind, "map") && is(padded.value->op, "select"));
    const Expression& load = *padded.value->operands[1];
    const Expression& fill = *padded.value->operands[2];
    const Tensor& source = loaded_by(load);
    require(source.rank == 4 && is(fill.op, "constant") && source.extents[3] == padded.extents[3]);
    Box box;
    for (size_t i = 0; i < 4; ++i) box[i] = {0, padded.extents[i]};
    cut_to(*padded.value->operands[0], box);
    for (size_t i = 0; i < 4; ++i) {
      const auto [low, high] = box[i];
      require(affine(padded, *load.operands[i]) == add({.offset = -low}, axis_of(padded, i)) &&
              high == std::min(padded.extents[i], low + source.extents[i]) &&
              (i == 1 || i == 2 || high - low == padded.extents[i]));
    }
    for (const auto& [window, i] : {std::pair{&result_.rows, 1}, {&result_.columns, 2}}) {
      window->inputs = static_cast<int32_t>(source.extents[i]);
      window->start -= static_cast<int32_t>(box.at(i).first);
    }
    result_.input.name = source.name;
    result_.padding_byte = static_cast<int32_t>(fill.integer);
  } catch (const Unsupported&) {
    return;
  }

  bool depends_on_sums(const Tensor& tensor) {
    return &tensor == sums_ || is(tensor.kind, "other") ||
           (tensor.value != nullptr && depends_on_sums(*tensor.value));
  }

  bool depends_on_sums(const Expression& value) {
    if (independent_.contains(&value)) return false;
    if (is(value.op, "load") && depends_on_sums(loaded_by(value))) return true;
    for (const Expression* operand : operands_of(value)) {
      if (depends_on_sums(*operand)) return true;
    }
    independent_.insert(&value);
    return false;
  }

  int32_t emit(Vector::Step step) {
    require(result_.steps.size() < Vector{}.steps.size());
    result_.steps.push_back(step);
    return static_cast<int32_t>(result_.steps.size() - 1);
  }

  int32_t read_tile(const Tensor& tensor) {
    require(tensor.rank == 4 && std::equal(tensor.extents, tensor.extents + 4, sums_->extents));
    if (&tensor == sums_) return emit({Vector::Op::read_tile, 0});
    if (depends_on_sums(tensor)) {
      require(is(tensor.kind, "map"));
      return step_for(*tensor.value);
    }
    result_.residuals.push_back({tensor.name, element_of(tensor.type)});
    return emit({Vector::Op::read_tile, static_cast<int32_t>(result_.residuals.size())});
  }

  int32_t read(const Expression& load) {
    const Tensor& tensor = loaded_by(load);
    std::string indices;
    bool is_tile = tensor.rank == 4;
    bool is_parameter = !depends_on_sums(tensor) && element_of(tensor.type) == Element::word;
    for (size_t i = 0; i < tensor.rank; ++i) {
      const Affine index = affine(*sums_, *load.operands[i]);
      const bool is_fixed = index == Affine{.offset = index.offset};
      is_tile = is_tile && index == axis_of(*sums_, i);
      is_parameter = is_parameter && (is_fixed || index == axis_of(*sums_, channel_axis));
      indices += (i > 0 ? ", " : "") + (is_fixed ? std::to_string(index.offset) : "channel");
    }
    require(is_tile || is_parameter);
    if (!is_parameter) return read_tile(tensor);
    result_.parameters.push_back(tensor.name + ("[" + indices + "]"));
    return emit({Vector::Op::read_block, static_cast<int32_t>(result_.parameters.size() - 1)});
  }

  int32_t convert(const Expression& cast) {
    const Expression& operand = *cast.operands[0];
    const int32_t value = step_for(operand);
    if (is(cast.type, "f32")) return emit({Vector::Op::to_float, value});
    if (is(cast.type, "i32") && !is(operand.type, "f32")) return value;
    require(is(operand.type, "f32") && element_of(cast.type) != Element::word);
    return emit({is(cast.type, "u8") ? Vector::Op::to_u8 : Vector::Op::to_i8, value});
  }

  int32_t new_step_for(const Expression& value) {
    using enum Vector::Op;
    static const std::map<std::string, Vector::Op> ops{
        {"i32 add", add_integers}, {"i32 sub", subtract_integers}, {"i32 mul", multiply_integers},
        {"f32 add", add},          {"f32 sub", subtract},          {"f32 mul", multiply},
        {"f32 div", divide},       {"f32 min", minimum},           {"f32 max", maximum},
        {"f32 round", round}};
    element_of(value.type);
    if (is(value.op, "load")) return read(value);
    if (is(value.op, "cast")) return convert(value);
    if (is(value.op, "constant")) {
      return emit({constant, is(value.type, "f32")
                                 ? std::bit_cast<int32_t>(static_cast<float>(value.real))
                                 : static_cast<int32_t>(value.integer)});
    }
    const auto found = ops.find(std::string(value.type) + " " + value.op);
    require(found != ops.end());
    for (size_t i = 0; found->second == add && i < 2; ++i) {
      const Expression& term = *value.operands[i];
      if (!is(term.op, "mul")) continue;
      return emit({multiply_add, step_for(*term.operands[0]), step_for(*term.operands[1]),
                   step_for(*value.operands[1 - i])});
    }
    return emit({found->second, step_for(*operands_of(value).front()),
                 step_for(*operands_of(value).back())});
  }

  int32_t step_for(const Expression& value) {
    if (!steps_.contains(&value)) steps_.emplace(&value, new_step_for(value));
    return steps_.at(&value);
  }

  std::span<const Tensor> tensors_;
  const Tensor* sums_ = nullptr;
  std::map<const Expression*, int32_t> steps_;
  std::set<const Expression*> independent_;
  Convolution result_;
};

}  // namespace

std::optional<Convolution> match_convolution(const hone_plugin_kernel& kernel) try {
  return Matcher(kernel).match();
} catch (const Unsupported&) {
  return std::nullopt;
}

}  // namespace npu
