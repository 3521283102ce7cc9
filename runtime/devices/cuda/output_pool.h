#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/devices/cuda/context.h"
#include "runtime/devices/gpu/stream.h"

namespace hone::gpu::cuda {

/// Memory for the outputs of calls on streams.
///
/// When an output is freed, work that uses it may be in flight, and its stream may be capturing or
/// destroyed. So freeing only lists the block as idle. A call on the block's own stream can take it
/// at once. Any other must wait for the whole context, which it does only when much is idle.
class OutputPool : public std::enable_shared_from_this<OutputPool> {
 public:
  explicit OutputPool(Handle context) : context_(context) {}
  /// Waits for the context if any block is idle. So does freeing an output that outlives the pool.
  ~OutputPool();
  OutputPool(const OutputPool&) = delete;
  OutputPool& operator=(const OutputPool&) = delete;

  // The context must be current, and one thread at a time may allocate.

  /// `finished` is the event that will mark the call's end on `stream`.
  std::shared_ptr<StreamMemory> allocate(int64_t bytes, Handle stream,
                                         std::shared_ptr<void> finished);
  /// For a captured call, which has no such event. The block is new, and is never used again.
  std::shared_ptr<StreamMemory> allocate_apart(int64_t bytes) const;

 private:
  /// The default streams have several handles, and one handle for each thread's own.
  struct StreamId {
    explicit StreamId(Handle stream);
    bool operator==(const StreamId&) const = default;

    uintptr_t handle;
    std::thread::id thread;
  };

  struct Block {
    Memory memory;
    int64_t bytes = 0;
    bool may_be_in_use = false;
    std::optional<StreamId> only_user;  ///< Empty if it may be in use on several streams.
  };
  /// Blocks move between lists, which cannot fail.
  using Blocks = std::list<Block>;

  class Lease;

  /// These give a list of one block. The first gives none if none fits.
  Blocks take_idle(int64_t bytes, StreamId stream);
  Blocks take(int64_t bytes, StreamId stream);

  bool is_much_idle();
  /// Takes all the idle blocks, and waits until they are not in use.
  Blocks drain();
  void give_back(Blocks& lent);

  Handle context_;
  std::mutex mutex_;
  Blocks idle_;  ///< The most recently freed first.
  int64_t lent_cost_ = 0;
  int64_t peak_lent_cost_ = 0;
};

}  // namespace hone::gpu::cuda
