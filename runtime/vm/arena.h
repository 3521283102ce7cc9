#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/base/bytes.h"
#include "runtime/vm/demand.h"

namespace hone::vm {

/// In every byte, this makes a NaN of any float type.
inline constexpr std::byte poison{0xff};

/// One run of pages for a call's tensors and scratch.
///
/// A block goes in the most recently freed gap that fits it, which is the likeliest to be in cache.
/// Where it goes depends only on the requests made since the arena was last empty, so calls at the
/// same sizes get the same plan, and only the first of them can make the arena grow.
class Arena {
 public:
  /// A counted reference. The arena must outlive it.
  class Block {
   public:
    Block() = default;
    Block(const Block& other) : arena_(other.arena_), record_(other.record_) {
      if (arena_ != nullptr) ++arena_->records_[record_].references;
    }
    Block(Block&& other) noexcept
        : arena_(std::exchange(other.arena_, nullptr)), record_(other.record_) {}
    Block& operator=(Block other) noexcept {
      std::swap(arena_, other.arena_);
      std::swap(record_, other.record_);
      return *this;
    }
    ~Block() {
      if (arena_ != nullptr) arena_->release(record_);
    }

    explicit operator bool() const { return arena_ != nullptr; }

    /// Valid until the next `allocate`, which may move the whole arena.
    std::byte* data() const { return arena_->pages_.data.get() + arena_->records_[record_].offset; }
    int64_t offset() const { return arena_->records_[record_].offset; }

   private:
    friend Arena;
    Block(Arena* arena, size_t record) : arena_(arena), record_(record) {}

    Arena* arena_ = nullptr;
    size_t record_ = 0;
  };

  /// With none, it only hands out offsets into memory that lies elsewhere.
  enum class Backing : uint8_t { pages, none };

  explicit Arena(Backing backing = Backing::pages) : backing_(backing) {}
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// Aligned to `buffer_alignment`, and not cleared.
  Block allocate(int64_t bytes);

  /// Keeps the present addresses readable even if the arena moves.
  const std::shared_ptr<std::byte>& pages() const { return pages_.data; }

  int64_t peak_bytes() const { return peak_; }
  int64_t held_bytes() const { return demand_.held_bytes(); }

  /// No block may be left. Gives the pages back if `Demand` says so, and says whether it did.
  bool end_call();

 private:
  struct Record {
    int64_t offset = 0;
    int64_t size = 0;
    int64_t references = 0;
  };
  struct Gap {
    int64_t begin = 0;
    int64_t end = 0;
  };

  int64_t place(int64_t size);
  void extend_to(int64_t end);
  void release(size_t record) noexcept;

  Backing backing_;
  Bytes pages_;
  int64_t end_ = 0;  ///< Of the blocks and gaps.
  int64_t peak_ = 0;
  Demand demand_;
  std::vector<Gap> gaps_;  ///< In the order in which they were freed. No two touch.
  std::vector<Record> records_;
  std::vector<size_t> spare_records_;
};

}  // namespace hone::vm
