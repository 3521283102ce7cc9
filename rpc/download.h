#pragma once

#include <set>
#include <vector>

#include "rpc/messages.h"

namespace hone::rpc {

/// The chunk of `bytes` that was asked for.
Chunk chunk_of(const Bytes& bytes, const ChunkRequest& request);

/// Fetches attachments from their owner. Only half a mebibyte is ever on its way, so no other
/// message waits long behind them.
class Download {
 public:
  /// Attachments that have their bytes already are not fetched.
  Download(Peer owner, std::vector<Attachment> attachments, Instant now);

  /// What to ask for now. Chunks that have not come within `patience` are asked for again.
  std::vector<ChunkRequest> requests(Instant now, Duration patience);
  /// Ignores a chunk that it does not wait for.
  void take(const Chunk& chunk, Instant now);

  bool is_done() const { return unasked_.empty() && awaited_.empty(); }
  Instant last_progress() const { return progressed_at_; }
  const std::vector<Attachment>& attachments() const { return attachments_; }

 private:
  using ChunkId = std::pair<ContentHash, uint64_t>;  ///< The attachment, and the offset in it.

  const Bytes& bytes_of(const ContentHash& hash) const;

  Peer owner_;
  std::vector<Attachment> attachments_;
  std::set<ChunkId> unasked_;
  std::set<ChunkId> awaited_;
  Instant progressed_at_;
  Instant retried_at_;
};

}  // namespace hone::rpc
