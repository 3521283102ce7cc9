#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "session/model/runs.h"

namespace hone {

/// What a decoder's symbolic dimensions count. One that is fixed in the model has no name.
struct DecoderSizes {
  std::set<std::string> tokens;  ///< Those of one call.
  std::set<std::string> pasts;   ///< The tokens before them.
  std::string total;             ///< Both, as the mask has them.
};

/// Nothing unless the model is a decoder.
std::optional<DecoderSizes> decoder_sizes(const Model& model);

/// Throws `InputError` for a count out of range, or if sizes or inputs are given as well.
void require_sensible(const rpc::Generation& generation, const DimensionSizes& sizes,
                      const std::vector<std::string>& inputs);

/// The runs that stand for a generation: a piece of the prompt, and a step. Each has the mean past
/// of its kind. Throws `InputError` unless the model is a decoder that needs only tokens.
std::vector<ModelRun> runs_to_generate(const Model& model, const rpc::Generation& generation);

}  // namespace hone
