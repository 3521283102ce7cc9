#pragma once

#include <cstdint>

#include "runtime/base/bytes.h"
#include "runtime/base/hash.h"

namespace hone::rpc {

/// Bytes that travel in chunks, and only to a peer that asks for them.
struct Attachment {
  ContentHash hash;
  uint64_t size = 0;
  Bytes bytes;  ///< No part of a message.

  bool operator==(const Attachment& other) const {
    return hash == other.hash && size == other.size;
  }
};

inline Attachment attach(Bytes bytes) { return {content_hash(bytes.view()), bytes.size, bytes}; }

}  // namespace hone::rpc
