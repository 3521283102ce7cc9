#include "rpc/download.h"

#include <cstring>
#include <map>

#include "runtime/base/error.h"

namespace hone::rpc {
namespace {

constexpr uint64_t chunk_bytes = 64 << 10;
constexpr size_t window = 8;

}  // namespace

Chunk chunk_of(const Bytes& bytes, const ChunkRequest& request) {
  const std::string_view piece =
      bytes.view().substr(std::min<uint64_t>(request.offset, bytes.size), chunk_bytes);
  return {.peer = request.peer,
          .hash = request.hash,
          .offset = request.offset,
          .bytes = std::string(piece)};
}

Download::Download(Peer owner, std::vector<Attachment> attachments, Instant now)
    : owner_(owner), attachments_(std::move(attachments)), progressed_at_(now), retried_at_(now) {
  std::map<ContentHash, Bytes> buffers;
  for (Attachment& attachment : attachments_) {
    if (attachment.bytes.size == attachment.size) continue;
    const auto [buffer, is_new] = buffers.try_emplace(attachment.hash);
    if (is_new) buffer->second = allocate_pages(attachment.size);
    attachment.bytes = buffer->second;
    for (uint64_t offset = 0; offset < attachment.bytes.size; offset += chunk_bytes)
      unasked_.emplace(attachment.hash, offset);
  }
}

std::vector<ChunkRequest> Download::requests(Instant now, Duration patience) {
  if (now - std::max(progressed_at_, retried_at_) > patience) {
    unasked_.merge(awaited_);
    retried_at_ = now;
  }
  std::vector<ChunkRequest> requests;
  while (awaited_.size() < window && !unasked_.empty()) {
    const auto [hash, offset] = *awaited_.insert(unasked_.extract(unasked_.begin())).position;
    requests.push_back({.peer = owner_, .hash = hash, .offset = offset});
  }
  return requests;
}

void Download::take(const Chunk& chunk, Instant now) {
  const auto awaited = awaited_.find({chunk.hash, chunk.offset});
  if (chunk.peer != owner_ || awaited == awaited_.end()) return;
  const Bytes& bytes = bytes_of(chunk.hash);
  if (chunk.offset >= bytes.size ||
      chunk.bytes.size() != std::min(chunk_bytes, bytes.size - chunk.offset))
    return;
  std::memcpy(bytes.data.get() + chunk.offset, chunk.bytes.data(), chunk.bytes.size());
  awaited_.erase(awaited);
  progressed_at_ = now;
}

const Bytes& Download::bytes_of(const ContentHash& hash) const {
  for (const Attachment& attachment : attachments_) {
    if (attachment.hash == hash) return attachment.bytes;
  }
  HONE_UNREACHABLE();
}

}  // namespace hone::rpc
