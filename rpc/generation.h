#pragma once

#include <cstdint>

namespace hone::rpc {

/// Work for a decoder in a session that has seen `past` tokens: it takes in `prompt` more, and then
/// makes `new_tokens` one at a time.
struct Generation {
  int64_t past = 0;
  int64_t prompt = 0;
  int64_t new_tokens = 0;

  explicit operator bool() const { return prompt > 0 || new_tokens > 0; }
};

}  // namespace hone::rpc
