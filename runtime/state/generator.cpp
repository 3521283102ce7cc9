#include "runtime/state/generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

#include "runtime/base/error.h"

namespace hone {
namespace {

/// The first place of the greatest number. Finding the value first lets the loop use vectors.
int64_t place_of_greatest(std::span<const float> row) {
  constexpr size_t lanes = 16;
  std::array<float, lanes> best{};
  best.fill(-std::numeric_limits<float>::infinity());
  const size_t whole = row.size() / lanes * lanes;
  for (size_t i = 0; i < whole; i += lanes) {
    for (size_t j = 0; j < lanes; ++j) best[j] = row[i + j] > best[j] ? row[i + j] : best[j];
  }
  for (const float logit : row.subspan(whole)) best[0] = std::max(best[0], logit);
  return (std::ranges::find(row, std::ranges::max(best)) - row.begin()) % std::ssize(row);
}

int64_t place_of_greatest(const Tensor& logits, int64_t begin, int64_t count) {
  if (logits.dtype() == DType::f32)
    return place_of_greatest(logits.elements<const float>().subspan(begin, count));
  int64_t place = 0;
  double best = -std::numeric_limits<double>::infinity();
  for (int64_t i = 0; i < count; ++i) {
    const double logit = logits.get_float(begin + i);
    if (logit > best) place = i;
    best = std::max(best, logit);
  }
  return place;
}

const Module& checked(const Module& module) {
  require_generator(module.function("main"));
  return module;
}

}  // namespace

void require_generator(const FunctionSignature& function) {
  if (!state::is_decoder(function)) {
    throw InputError(
        "generating needs a decoder, which takes input_ids and past_key_values.*, and gives logits "
        "and present.*");
  }
  const std::vector<StatePair> pairs = state::usual_pairs(function);
  for (const TensorSignature& input : function.inputs) {
    const auto pair = std::ranges::find(pairs, input.name, &StatePair::input);
    if (input.name == state::token_input || input.default_value ||
        state::SuppliedInput::of(input) || (pair != pairs.end() && !pair->output.empty())) {
      continue;
    }
    throw InputError(
        "the decoder needs \"{}\" besides its tokens; run it in a session, as "
        "docs/generation.md shows",
        input.name);
  }
}

Generator::Generator(Executor& executor, const Module& module, int64_t capacity)
    : executor_(&executor), session_(checked(module), capacity) {
  const FunctionSignature& signature = session_.signature();
  tokens_ = state::find_named(signature.inputs, state::token_input).value();
  logits_ = state::find_named(signature.outputs, state::logits_output).value();
  for (const TensorSignature& input : signature.inputs)
    inputs_.push_back(input.default_value.value_or(Tensor(input.dtype, {0})));
}

int64_t Generator::least_batch() const {
  return std::max<int64_t>(session_.signature().inputs[tokens_].shape[0], 1);
}

void Generator::set_tokens(const Tensor& prompt, int64_t begin, int64_t end) {
  inputs_[tokens_] = state::token_columns(prompt, begin, end, inputs_[tokens_].dtype());
}

const Tensor& Generator::take_in(const Tensor& prompt) {
  if (!is_integer(prompt.dtype()) || prompt.shape().size() != 2 || prompt.element_count() == 0) {
    throw InputError("a prompt must be integers [batch, tokens], with at least one, not {}[{}]",
                     to_string(prompt.dtype()), fmt::join(prompt.shape(), ", "));
  }
  const FunctionSignature& signature = session_.signature();
  const int64_t count = prompt.shape()[1];
  const bool takes_one = signature.inputs[tokens_].shape[1] == 1;
  const std::vector<std::string>& logits = signature.outputs[logits_].dimensions;
  // Only the last token's logits are needed. A model that gives every token's gets that one alone.
  const bool gives_each = logits.size() > 2 && !logits[1].empty();
  const int64_t last =
      takes_one || gives_each ? count - 1 : count - 1 - (count - 1) % state::piece_tokens;
  for (int64_t begin = 0; begin < last; begin += takes_one ? 1 : last) {
    set_tokens(prompt, begin, takes_one ? begin + 1 : last);
    session_.feed(*executor_, inputs_);
  }
  set_tokens(prompt, last, count);
  outputs_ = session_.run(*executor_, inputs_);
  set_tokens(prompt, 0, 1);
  pick_tokens();
  return inputs_[tokens_];
}

const Tensor& Generator::step() {
  // Logits of a longer call do not fit, and another output may grow with each step.
  const Tensor& logits = outputs_.at(logits_);
  if (outputs_.size() == 1 && logits.element_count() == logits.shape()[0] * logits.shape().back()) {
    session_.run_into(*executor_, inputs_, outputs_);
  } else {
    outputs_ = session_.run(*executor_, inputs_);
  }
  pick_tokens();
  return inputs_[tokens_];
}

void Generator::pick_tokens() {
  const Tensor& logits = outputs_[logits_];
  const Tensor& tokens = inputs_[tokens_];
  const int64_t batch = tokens.element_count();
  if (logits.shape().size() < 2 || logits.shape()[0] != batch || logits.element_count() == 0) {
    throw InputError("the decoder's logits are [{}], and not a row for each of {} sequences",
                     fmt::join(logits.shape(), ", "), batch);
  }
  const int64_t words = logits.shape().back();
  for (int64_t i = 0; i < batch; ++i) {
    const int64_t end = (i + 1) * (logits.element_count() / batch);
    tokens.set_integer(i, place_of_greatest(logits, end - words, words));
  }
}

Tensor generate(Executor& executor, const Module& module, const Tensor& prompt, int64_t count) {
  const bool is_flat = prompt.shape().size() == 1;
  const Tensor rows = is_flat ? prompt.reshaped({1, prompt.element_count()}) : prompt;
  Generator generator(executor, module, (rows.shape().empty() ? 0 : rows.shape().back()) + count);
  const Tensor& next = generator.take_in(rows);
  const Tensor made(next.dtype(), {next.element_count(), count});
  for (int64_t n = 0; n < count; ++n) {
    if (n > 0) generator.step();
    for (int64_t i = 0; i < next.element_count(); ++i)
      made.set_integer(i * count + n, next.get_integer(i));
  }
  return is_flat ? made.reshaped({count}) : made;
}

}  // namespace hone
