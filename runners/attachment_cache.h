#pragma once

#include <cstdint>
#include <list>
#include <map>

#include "rpc/attachment.h"

namespace hone {

/// Keeps the most recently used attachments in memory, by content.
class AttachmentCache {
 public:
  explicit AttachmentCache(int64_t capacity_bytes)
      : room_(capacity_bytes), capacity_(capacity_bytes) {}

  /// No bytes if it is not there.
  Bytes find(const ContentHash& hash) const;
  /// Counts as a use. One that exceeds the whole capacity is not kept.
  void keep(const rpc::Attachment& attachment);

 private:
  using Entries = std::list<rpc::Attachment>;

  int64_t room_;
  int64_t capacity_;
  Entries entries_;  ///< The most recently used first.
  std::map<ContentHash, Entries::iterator> index_;
};

}  // namespace hone
