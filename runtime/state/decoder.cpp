#include "runtime/state/decoder.h"

#include <algorithm>

#include "runtime/base/error.h"

namespace hone::state {

std::optional<size_t> find_named(const std::vector<TensorSignature>& tensors,
                                 std::string_view name) {
  const auto found = std::ranges::find(tensors, name, &TensorSignature::name);
  return found == tensors.end() ? std::nullopt : std::optional<size_t>(found - tensors.begin());
}

std::vector<StatePair> usual_pairs(const FunctionSignature& function) {
  std::vector<StatePair> pairs;
  for (const TensorSignature& input : function.inputs) {
    StatePair pair{input.name};
    for (const std::string_view prefix : {std::string_view("past"), past_prefix}) {
      if (!input.name.starts_with(prefix)) continue;
      const std::string output = "present" + input.name.substr(prefix.size());
      if (find_named(function.outputs, output)) pair.output = output;
    }
    if (!pair.output.empty() || input.name.starts_with(past_prefix)) pairs.push_back(pair);
  }
  return pairs;
}

bool is_decoder(const FunctionSignature& function) {
  const auto is_past = [](const TensorSignature& input) {
    return input.name.starts_with(past_prefix);
  };
  const std::optional<size_t> tokens = find_named(function.inputs, token_input);
  return tokens && function.inputs[*tokens].shape.size() == 2 &&
         is_integer(function.inputs[*tokens].dtype) &&
         find_named(function.outputs, logits_output) &&
         std::ranges::any_of(function.inputs, is_past);
}

Tensor token_columns(const Tensor& tokens, int64_t begin, int64_t end, DType dtype) {
  const int64_t width = end - begin;
  Tensor part(dtype, {tokens.shape()[0], width});
  for (int64_t i = 0; i < part.element_count(); ++i) {
    const int64_t token = tokens.get_integer(i / width * tokens.shape()[1] + begin + i % width);
    part.set_integer(i, token);
    if (part.get_integer(i) != token)
      throw InputError("the token {} does not fit the model's {}", token, to_string(dtype));
  }
  return part;
}

std::optional<SuppliedInput> SuppliedInput::of(const TensorSignature& input) {
  const bool is_matrix = input.shape.size() == 2;
  if (input.name == mask_input && is_matrix) return SuppliedInput(Kind::mask, input);
  if (input.name == position_input && is_matrix) return SuppliedInput(Kind::positions, input);
  if (input.name == "use_cache_branch") return SuppliedInput(Kind::has_past, input);
  return std::nullopt;
}

void SuppliedInput::lend(vm::Value& value, int64_t batch, int64_t past, int64_t tokens) {
  // A mask of any length is the start of the same run of ones.
  if (elements_.element_count() <= batch * (past + tokens)) {
    constexpr int64_t usual_context = 8192;
    elements_ =
        Tensor(elements_.dtype(), {batch * std::max(usual_context, 2 * (past + tokens)) + 1});
    for (int64_t i = 0; i < elements_.element_count(); ++i) elements_.set_integer(i, 1);
  }
  value.borrow(elements_);
  value.on_gpu = {};
  if (kind_ == Kind::has_past) {
    value.shape.assign(rank_, 1);
    elements_.set_integer(0, past > 0 ? 1 : 0);
    return;
  }
  value.shape = {batch, kind_ == Kind::mask ? past + tokens : tokens};
  for (int64_t i = 0; kind_ == Kind::positions && i < batch * tokens; ++i)
    elements_.set_integer(i, past + i % tokens);
}

}  // namespace hone::state
