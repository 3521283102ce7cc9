#include "runtime/devices/cuda/output_pool.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "runtime/base/out_of_memory.h"

namespace hone::gpu::cuda {
namespace {

/// Idle blocks may cost this much, or else so many times the most that was lent at once.
constexpr int64_t always_kept_cost = 64 << 20;
constexpr int64_t kept_peaks = 3;

/// Small blocks count for more than their bytes, which bounds their number.
int64_t cost_of(int64_t bytes) { return std::max<int64_t>(bytes, 256 << 10); }

/// Four sizes in each octave, so that an output which grows a little keeps its block.
int64_t rounded_up(int64_t bytes) {
  // No address space is larger, and below this no sum of sizes overflows.
  if (bytes > int64_t{1} << 56) throw OutOfMemory(bytes);
  const auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(padded(bytes)) / 4);
  return padded((bytes + step - 1) / step * step);
}

void wait_without_throwing(Handle context) {
  const Current current(context);
  driver().cuCtxSynchronize.unchecked();
}

}  // namespace

OutputPool::StreamId::StreamId(Handle stream)
    : handle(stream == nullptr ? legacy_stream : reinterpret_cast<uintptr_t>(stream)),
      thread(handle == per_thread_stream ? std::this_thread::get_id() : std::thread::id()) {}

class OutputPool::Lease final : public StreamMemory {
 public:
  Lease(Handle context, Blocks block, std::weak_ptr<OutputPool> pool,
        std::shared_ptr<void> finished)
      : context_(context),
        block_(std::move(block)),
        pool_(std::move(pool)),
        finished_(std::move(finished)) {}

  ~Lease() override {
    if (is_shared_) block_.front().only_user.reset();
    if (const std::shared_ptr<OutputPool> pool = pool_.lock()) {
      pool->give_back(block_);
    } else {
      wait_without_throwing(context_);
    }
  }

  Address address() const override { return block_.front().memory.address; }

  void use_on(StreamHandle stream) override {
    if (!finished_ || block_.front().only_user == StreamId(stream)) return;
    is_shared_ = true;
    const Current current(context_);
    int capture = not_capturing;
    driver().cuStreamIsCapturing(stream, &capture);
    // A stream that is capturing may not wait for an event from outside its capture.
    if (capture != not_capturing) return driver().cuEventSynchronize(finished_.get());
    driver().cuStreamWaitEvent(stream, finished_.get(), 0);
  }

 private:
  Handle context_;
  Blocks block_;
  std::weak_ptr<OutputPool> pool_;
  std::shared_ptr<void> finished_;
  std::atomic<bool> is_shared_ = false;
};

OutputPool::~OutputPool() {
  if (!idle_.empty()) wait_without_throwing(context_);
}

std::shared_ptr<StreamMemory> OutputPool::allocate(int64_t bytes, Handle stream,
                                                   std::shared_ptr<void> finished) {
  Blocks block = take(rounded_up(bytes), StreamId(stream));
  block.front().may_be_in_use = true;
  block.front().only_user = StreamId(stream);
  {
    const std::lock_guard lock(mutex_);
    lent_cost_ += cost_of(block.front().bytes);
    peak_lent_cost_ = std::max(peak_lent_cost_, lent_cost_);
  }
  return std::make_shared<Lease>(context_, std::move(block), weak_from_this(), std::move(finished));
}

std::shared_ptr<StreamMemory> OutputPool::allocate_apart(int64_t bytes) const {
  return std::make_shared<Lease>(context_, Blocks{{new_memory(context_, rounded_up(bytes))}},
                                 std::weak_ptr<OutputPool>(), nullptr);
}

OutputPool::Blocks OutputPool::take_idle(int64_t bytes, StreamId stream) {
  const std::lock_guard lock(mutex_);
  auto best = idle_.end();
  for (auto block = idle_.begin(); block != idle_.end(); ++block) {
    if (block->may_be_in_use && block->only_user != stream) continue;
    if (block->bytes < bytes || block->bytes > 2 * bytes) continue;
    if (best == idle_.end() || block->bytes < best->bytes) best = block;
  }
  Blocks taken;
  if (best != idle_.end()) taken.splice(taken.end(), idle_, best);
  return taken;
}

OutputPool::Blocks OutputPool::take(int64_t bytes, StreamId stream) {
  if (Blocks taken = take_idle(bytes, stream); !taken.empty()) return taken;
  if (is_much_idle()) {
    Blocks drained = drain();
    // If none is of this size, calls have moved on to other sizes, and the blocks are freed.
    if (std::ranges::find(drained, bytes, &Block::bytes) != drained.end()) {
      const std::lock_guard lock(mutex_);
      idle_.splice(idle_.end(), drained);
    }
    if (Blocks taken = take_idle(bytes, stream); !taken.empty()) return taken;
  }
  try {
    return {{new_memory(context_, bytes), bytes}};
  } catch (const OutOfMemory&) {
    drain();
  }
  return {{new_memory(context_, bytes), bytes}};
}

bool OutputPool::is_much_idle() {
  const std::lock_guard lock(mutex_);
  int64_t cost = 0;
  for (const Block& block : idle_) cost += cost_of(block.bytes);
  return cost > std::max(always_kept_cost, kept_peaks * peak_lent_cost_);
}

OutputPool::Blocks OutputPool::drain() {
  Blocks drained;
  {
    const std::lock_guard lock(mutex_);
    drained.swap(idle_);
  }
  driver().cuCtxSynchronize();
  for (Block& block : drained) block.may_be_in_use = false;
  return drained;
}

void OutputPool::give_back(Blocks& lent) {
  const std::lock_guard lock(mutex_);
  lent_cost_ -= cost_of(lent.front().bytes);
  idle_.splice(idle_.begin(), lent);
}

}  // namespace hone::gpu::cuda
