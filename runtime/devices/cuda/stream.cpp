#include "runtime/devices/cuda/stream.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "runtime/devices/cuda/graphs.h"
#include "runtime/devices/cuda/launch.h"
#include "runtime/devices/cuda/output_pool.h"

namespace hone::gpu::cuda {
namespace {

/// A host that is further ahead gains nothing, and each call holds memory.
constexpr size_t most_unfinished_calls = 64;

/// The driver may wait for the stream before it copies from pageable memory, and reads pinned
/// memory after it has returned. So a call's uploads pass through a pinned buffer while they fit.
constexpr int64_t staging_bytes = 1 << 20;

/// A call on a borrowed stream, and what must last until it has finished.
struct Call {
  Handle stream = nullptr;
  std::shared_ptr<void> finished;  ///< An event; null if the call is captured.
  std::vector<std::shared_ptr<void>> kept;
  MappedMemory staging;
  int64_t staged_bytes = 0;
};

class CudaStream final : public BorrowingStream {
 public:
  explicit CudaStream(Handle context)
      : context_(context),
        own_stream_(new_stream(context)),
        start_(new_event(context, 0)),
        end_(new_event(context, 0)),
        graphs_(context),
        outputs_(std::make_shared<OutputPool>(context)) {}

  ~CudaStream() override {
    const Current current(context_);
    if (!kept_for_captures_.empty()) driver().cuCtxSynchronize.unchecked();
    if (!unfinished_.empty()) driver().cuEventSynchronize.unchecked(last_event());
    driver().cuStreamSynchronize.unchecked(own_stream_.get());
  }

  void launch(const std::vector<Launch>& launches) override {
    const Current current(context_);
    Handle stream = next_stream();
    // A graph cannot be launched into a capture.
    if (Handle graph = is_capturing() ? nullptr : graphs_.graph_if_it_pays(launches)) {
      driver().cuGraphLaunch(graph, stream);
    } else {
      for (const Launch& launch : launches) PackedLaunch(launch).enqueue(stream);
    }
  }

  /// A graph keeps the host's pace out of the time.
  std::chrono::nanoseconds time(const std::vector<Launch>& launches) override {
    require_not_capturing("it is being timed");
    const Current current(context_);
    Handle stream = next_stream();
    Handle graph = graphs_.graph_of(launches);
    driver().cuGraphUpload(graph, stream);  // Otherwise the launch would, between the events.
    driver().cuEventRecord(start_.get(), stream);
    driver().cuGraphLaunch(graph, stream);
    driver().cuEventRecord(end_.get(), stream);
    driver().cuStreamSynchronize(stream);
    float milliseconds = 0;
    driver().cuEventElapsedTime(&milliseconds, start_.get(), end_.get());
    return std::chrono::nanoseconds(static_cast<int64_t>(1e6 * milliseconds));
  }

  void upload(Address to, std::span<const std::byte> from) override {
    require_not_capturing("it takes a tensor from host memory");
    const Current current(context_);
    Handle stream = next_stream();
    const std::byte* staged = stage(from);
    driver().cuMemcpyHtoDAsync_v2(to.pointer(), staged != nullptr ? staged : from.data(),
                                  from.size(), stream);
    if (staged == nullptr) driver().cuStreamSynchronize(stream);
  }

  void download(std::span<std::byte> to, Address from) override {
    require_not_capturing(needs_a_value);
    const Current current(context_);
    Handle stream = next_stream();
    driver().cuMemcpyDtoHAsync_v2(to.data(), from.pointer(), to.size(), stream);
    driver().cuStreamSynchronize(stream);
  }

  void copy(Address to, Address from, int64_t bytes) override {
    const Current current(context_);
    driver().cuMemcpyDtoDAsync_v2(to.pointer(), from.pointer(), bytes, next_stream());
  }

  void wait() override {
    require_not_capturing(needs_a_value);
    const Current current(context_);
    driver().cuStreamSynchronize(next_stream());
  }

  void begin_call(StreamHandle stream) override {
    const Current current(context_);
    int capture = not_capturing;
    driver().cuStreamIsCapturing(stream, &capture);
    was_captured_ = capture != not_capturing;
    if (was_captured_) {
      call_ = Call{stream};
      return;
    }
    Handle owner = nullptr;
    driver().cuStreamGetCtx(stream, &owner);
    if (owner != context_)
      throw InputError("the stream is not one of the primary context of the module's GPU");
    if (unfinished_.size() >= most_unfinished_calls)
      driver().cuEventSynchronize(unfinished_.front().finished.get());
    forget_finished_calls();
    // Even an equal handle may be another stream: each thread's default one, or a newer one.
    if (!unfinished_.empty()) driver().cuStreamWaitEvent(stream, last_event(), 0);
    call_ = Call{stream, new_event(context_, event_without_timing)};
  }

  void end_call() override {
    Call call = std::exchange(call_, std::nullopt).value();
    if (!call.finished) return;
    const Current current(context_);
    const Call& ended = unfinished_.emplace_back(std::move(call));
    driver().cuEventRecord(ended.finished.get(), ended.stream);
  }

  bool is_capturing() const override { return call_ && was_captured_; }
  bool began_idle() const override { return unfinished_.empty(); }

  std::shared_ptr<StreamMemory> allocate(int64_t bytes) override {
    const Current current(context_);
    const Call& call = call_.value();
    if (!is_capturing()) return outputs_->allocate(bytes, call.stream, call.finished);
    std::shared_ptr<StreamMemory> memory = outputs_->allocate_apart(bytes);
    keep(memory);
    return memory;
  }

  void keep(std::shared_ptr<void> owner) override {
    if (was_captured_) {
      kept_for_captures_.push_back(std::move(owner));
    } else if (call_ || !unfinished_.empty()) {
      (call_ ? *call_ : unfinished_.back()).kept.push_back(std::move(owner));
    }
  }

 private:
  static constexpr const char* needs_a_value =
      "the host needs a value from the GPU, such as a size, a condition, a tensor to sort or an "
      "output in host memory";

  void require_not_capturing(const char* why) const {
    if (is_capturing()) throw InputError("the call cannot run on a capturing stream: {}", why);
  }

  Handle last_event() const { return unfinished_.back().finished.get(); }

  /// Where work goes now. Work outside a call first waits for all calls.
  Handle next_stream() {
    if (call_) return call_->stream;
    if (!unfinished_.empty()) driver().cuEventSynchronize(last_event());
    forget_finished_calls();
    return own_stream_.get();
  }

  void forget_finished_calls() {
    while (!unfinished_.empty()) {
      const int status = driver().cuEventQuery.unchecked(unfinished_.front().finished.get());
      if (status == error_not_ready) return;
      if (status != 0) fail(driver().cuEventQuery.name, status);
      const Call call = std::move(unfinished_.front());
      unfinished_.pop_front();
      if (call.staging.owner) spare_staging_.push_back(call.staging);
    }
  }

  /// A copy that lasts until the call has finished, or null if there is no call or no room.
  const std::byte* stage(std::span<const std::byte> bytes) {
    if (!call_ || call_->staged_bytes + std::ssize(bytes) > staging_bytes) return nullptr;
    if (!call_->staging.owner) {
      if (spare_staging_.empty())
        spare_staging_.push_back(new_pinned_memory(context_, staging_bytes));
      call_->staging = std::move(spare_staging_.back());
      spare_staging_.pop_back();
    }
    std::byte* copy = call_->staging.on_host + call_->staged_bytes;
    std::ranges::copy(bytes, copy);
    call_->staged_bytes += padded(std::ssize(bytes));
    return copy;
  }

  Handle context_;
  std::shared_ptr<void> own_stream_;
  std::shared_ptr<void> start_;
  std::shared_ptr<void> end_;
  GraphCache graphs_;
  std::shared_ptr<OutputPool> outputs_;
  std::optional<Call> call_;
  bool was_captured_ = false;    ///< Of the latest call.
  std::deque<Call> unfinished_;  ///< The oldest first. Each waits for the one before it.
  std::vector<MappedMemory> spare_staging_;
  std::vector<std::shared_ptr<void>> kept_for_captures_;
};

}  // namespace

std::unique_ptr<BorrowingStream> make_stream(Handle context) {
  return std::make_unique<CudaStream>(context);
}

}  // namespace hone::gpu::cuda
