#pragma once

#include <cstdint>
#include <vector>

#include "runtime/state/session.h"

namespace hone {

/// Throws `InputError` unless the function is a decoder that needs nothing but tokens.
void require_generator(const FunctionSignature& function);

/// Greedy decoding: each new token is the one with the greatest logit.
class Generator {
 public:
  Generator(Executor& executor, const Module& module, int64_t capacity);

  /// Takes in integers [batch, tokens] after what it has seen, and gives the next ones [batch, 1].
  /// They are valid until the next call.
  const Tensor& take_in(const Tensor& prompt);
  /// The same for the tokens that it gave last.
  const Tensor& step();

  /// 1, unless the decoder takes a fixed number of sequences.
  int64_t least_batch() const;

  Session& session() { return session_; }

 private:
  /// The session's inputs for the columns of `prompt` from `begin` to `end`.
  void set_tokens(const Tensor& prompt, int64_t begin, int64_t end);
  void pick_tokens();

  Executor* executor_;
  Session session_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  size_t tokens_ = 0;  ///< Among the inputs.
  size_t logits_ = 0;
};

/// The `count` tokens that follow `prompt`, which is [tokens] or [batch, tokens], in that rank.
Tensor generate(Executor& executor, const Module& module, const Tensor& prompt, int64_t count);

}  // namespace hone
