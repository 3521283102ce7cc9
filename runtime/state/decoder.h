#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/vm/module.h"
#include "runtime/vm/value.h"

/// What the usual names of a model's inputs and outputs mean.
namespace hone {

/// An input that a session supplies, and the output that gives its next value.
struct StatePair {
  std::string input;
  std::string output;  ///< With none, the input keeps the value that it is set to.
};

namespace state {

inline constexpr std::string_view token_input = "input_ids";
inline constexpr std::string_view mask_input = "attention_mask";
inline constexpr std::string_view position_input = "position_ids";
inline constexpr std::string_view logits_output = "logits";
inline constexpr std::string_view past_prefix = "past_key_values";

/// A long prompt goes in as pieces of this many tokens. That bounds the memory for the scores, and
/// skips most of what a causal mask hides, while the products are still bound by arithmetic.
inline constexpr int64_t piece_tokens = 256;

std::optional<size_t> find_named(const std::vector<TensorSignature>& tensors,
                                 std::string_view name);

/// Pairs `past_key_values.X` with `present.X`, and any other `pastX` with `presentX`.
std::vector<StatePair> usual_pairs(const FunctionSignature& function);

/// Whether it takes `input_ids` [batch, tokens] and `past_key_values.*`, and gives `logits`.
bool is_decoder(const FunctionSignature& function);

/// The columns of `tokens` [batch, count] from `begin` to `end`, as `dtype`.
Tensor token_columns(const Tensor& tokens, int64_t begin, int64_t end, DType dtype);

/// An input of a decoder that follows from how many tokens it has seen, and is given now.
class SuppliedInput {
 public:
  /// Nothing for any but `attention_mask`, `position_ids` and `use_cache_branch`.
  static std::optional<SuppliedInput> of(const TensorSignature& input);

  /// Makes `value` a view that lasts until the next call.
  void lend(vm::Value& value, int64_t batch, int64_t past, int64_t tokens);

 private:
  enum class Kind : uint8_t { mask, positions, has_past };

  SuppliedInput(Kind kind, const TensorSignature& input)
      : kind_(kind), rank_(input.shape.size()), elements_(input.dtype, {0}) {}

  Kind kind_;
  size_t rank_;
  Tensor elements_;
};

}  // namespace state
}  // namespace hone
