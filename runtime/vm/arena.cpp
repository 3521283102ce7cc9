#include "runtime/vm/arena.h"

#include <algorithm>

#include "runtime/base/error.h"
#include "runtime/base/out_of_memory.h"
#include "runtime/base/tensor.h"

namespace hone::vm {

Arena::Block Arena::allocate(int64_t bytes) {
  // No address space is larger, and below this no sum of sizes overflows.
  if (bytes > int64_t{1} << 56) throw OutOfMemory(bytes);
  if (spare_records_.empty()) {
    records_.emplace_back();
    // Releasing cannot fail, so it must find room in these.
    gaps_.reserve(records_.capacity() + 1);
    spare_records_.reserve(records_.capacity());
    spare_records_.push_back(records_.size() - 1);
  }
  const int64_t size = (std::max<int64_t>(bytes, 1) + buffer_alignment - 1) & -buffer_alignment;
  const size_t record = spare_records_.back();
  records_[record] = {place(size), size, 1};
  spare_records_.pop_back();
  return {this, record};
}

int64_t Arena::place(int64_t size) {
  auto gap = std::find_if(gaps_.rbegin(), gaps_.rend(),
                          [&](const Gap& each) { return each.end - each.begin >= size; });
  if (gap == gaps_.rend()) {
    gap = std::find_if(gaps_.rbegin(), gaps_.rend(),
                       [&](const Gap& each) { return each.end == end_; });
    extend_to((gap == gaps_.rend() ? end_ : gap->begin) + size);
    if (gap == gaps_.rend()) return end_ - size;
    gap->end = end_;
  }
  const int64_t offset = gap->begin;
  gap->begin += size;
  if (gap->begin == gap->end) gaps_.erase(std::next(gap).base());
  return offset;
}

void Arena::extend_to(int64_t end) {
  if (backing_ == Backing::pages && static_cast<size_t>(end) > pages_.size) {
    Bytes larger = allocate_pages(end + end / 2);
    std::copy_n(pages_.data.get(), end_, larger.data.get());
    pages_ = std::move(larger);
  }
  end_ = end;
  peak_ = std::max(peak_, end);
  demand_.note(end);
}

bool Arena::end_call() {
  HONE_CHECK(end_ == 0);
  if (!demand_.end_call()) return false;
  pages_ = {};
  return true;
}

void Arena::release(size_t record) noexcept {
  Record& block = records_[record];
  if (--block.references > 0) return;
  spare_records_.push_back(record);
  if (spare_records_.size() == records_.size()) {
    gaps_.clear();
    end_ = 0;
    return;
  }
  Gap freed{block.offset, block.offset + block.size};
  std::erase_if(gaps_, [&freed](const Gap& gap) {
    if (gap.end != freed.begin && gap.begin != freed.end) return false;
    freed = {std::min(gap.begin, freed.begin), std::max(gap.end, freed.end)};
    return true;
  });
  gaps_.push_back(freed);
}

}  // namespace hone::vm
