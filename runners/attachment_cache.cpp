#include "runners/attachment_cache.h"

namespace hone {
namespace {

/// Tuning sends small modules without end, and would fill any room with ones that never return.
constexpr size_t most_entries = 256;

}  // namespace

Bytes AttachmentCache::find(const ContentHash& hash) const {
  const auto found = index_.find(hash);
  return found == index_.end() ? Bytes{} : found->second->bytes;
}

void AttachmentCache::keep(const rpc::Attachment& attachment) {
  if (const auto found = index_.find(attachment.hash); found != index_.end()) {
    return entries_.splice(entries_.begin(), entries_, found->second);
  }
  const auto size = static_cast<int64_t>(attachment.size);
  if (size > capacity_) return;
  for (room_ -= size; room_ < 0 || entries_.size() == most_entries; entries_.pop_back()) {
    room_ += static_cast<int64_t>(entries_.back().size);
    index_.erase(entries_.back().hash);
  }
  entries_.push_front(attachment);
  index_[attachment.hash] = entries_.begin();
}

}  // namespace hone
