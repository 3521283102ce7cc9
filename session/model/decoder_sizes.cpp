#include "session/model/decoder_sizes.h"

#include <algorithm>

#include "compiler/graph/walk.h"
#include "compiler/kernel/polynomial.h"
#include "runtime/base/error.h"
#include "runtime/state/generator.h"

namespace hone {
namespace {

/// As its module will have it, though of the outputs it gives only the names.
FunctionSignature signature_of(const Function& function) {
  FunctionSignature signature{function.name};
  for (const Value& parameter : function.parameters) {
    TensorSignature input{parameter.name, parameter.type.dtype};
    for (const Expr& extent : parameter.type.shape) {
      input.shape.push_back(extent.as_integer().value_or(TensorSignature::symbolic));
      rename(input.dimensions.emplace_back(extent->op == Op::variable ? extent->name : ""),
             function.namesakes);
    }
    if (function.defaults.contains(input.name))
      input.default_value = function.defaults.at(input.name);
    signature.inputs.push_back(std::move(input));
  }
  for (const std::string& name : function.result_names) signature.outputs.push_back({name});
  return signature;
}

ModelRun run_at(const Model& model, const DecoderSizes& names, const rpc::Generation& work,
                int64_t repeats) {
  ModelRun run{.generation = work, .repeats = repeats};
  const int64_t tokens = work.prompt + work.new_tokens;
  for (const std::string& name : model.dimensions) {
    // Any other dimension is a batch.
    run.sizes[name] = names.pasts.contains(name)    ? work.past
                      : name == names.total         ? work.past + tokens
                      : names.tokens.contains(name) ? tokens
                                                    : 1;
  }
  return run;
}

}  // namespace

std::optional<DecoderSizes> decoder_sizes(const Model& model) {
  const FunctionSignature main = signature_of(*find_function(model.program, "main"));
  if (!state::is_decoder(main)) return std::nullopt;
  DecoderSizes names;
  for (const TensorSignature& input : main.inputs) {
    const std::vector<std::string>& dimensions = input.dimensions;
    if (input.name.starts_with(state::past_prefix)) {
      const auto last = std::find_if(dimensions.rbegin(), dimensions.rend(),
                                     [](const auto& name) { return !name.empty(); });
      if (last != dimensions.rend()) names.pasts.insert(*last);
    } else if (dimensions.size() == 2 && !dimensions[1].empty()) {
      if (input.name == state::mask_input) names.total = dimensions[1];
      if (input.name == state::token_input || input.name == state::position_input)
        names.tokens.insert(dimensions[1]);
    }
  }
  return names;
}

void require_sensible(const rpc::Generation& generation, const DimensionSizes& sizes,
                      const std::vector<std::string>& inputs) {
  constexpr int64_t most_tokens = INT32_MAX / 2;
  const auto [fewer, more] = std::minmax(generation.prompt, generation.new_tokens);
  if (fewer < 1 || more > most_tokens)
    throw InputError("--generate takes counts of tokens from 1 to {}", most_tokens);
  if (!sizes.empty() || !inputs.empty())
    throw InputError("--generate gives the sizes and the inputs; leave out --dim and --input");
}

std::vector<ModelRun> runs_to_generate(const Model& model, const rpc::Generation& generation) {
  require_generator(signature_of(*find_function(model.program, "main")));
  const DecoderSizes names = decoder_sizes(model).value();
  const int64_t piece = names.tokens.empty() ? 1 : std::min(generation.prompt, state::piece_tokens);
  const int64_t pieces = ceil_div(generation.prompt, piece);
  return {
      run_at(model, names, {.past = (pieces - 1) * piece / 2, .prompt = piece}, pieces),
      run_at(model, names, {.past = generation.prompt + generation.new_tokens / 2, .new_tokens = 1},
             generation.new_tokens)};
}

}  // namespace hone
