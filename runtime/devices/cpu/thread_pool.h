#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace hone {

/// Runs parallel loops on the calling thread and some workers. Use it from one thread at a time.
///
/// Each thread starts on a contiguous share of the tasks, the same in every loop, so it tends to
/// find in its cache what it wrote in the last one. It then steals from the far ends of the others'
/// shares. The caller waits for tasks, never for workers, so a worker that is asleep or has lost
/// its core delays nothing that it has not begun.
class ThreadPool {
 public:
  /// `thread` is 0 for the caller, and below `threads()`. It must not throw.
  using Task = void (*)(void* context, int64_t task, int thread);

  /// Borrowed workers are the threads that call `help`.
  enum class Workers : uint8_t { own, borrowed };

  explicit ThreadPool(int threads, Workers workers = Workers::own);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  /// Runs tasks 0 to `count` - 1 and waits for them. It allocates nothing.
  void run(int64_t count, Task task, void* context);

  /// Works as `thread`, which is above 0, until `done`. It may be called while `run` is.
  void help(int thread, const std::atomic<bool>& done);

 private:
  /// Two lines, since processors fetch them in pairs.
  static constexpr size_t apart = 128;

  /// The batches of tasks from `begin` up to `end`.
  struct alignas(8) Range {
    int32_t begin = 0;
    int32_t end = 0;
  };
  struct alignas(apart) Share {
    std::atomic<Range> unclaimed;
  };
  /// A thread may read it only while it holds a batch that it has not reported as finished.
  struct Job {
    Task task = nullptr;
    void* context = nullptr;
    int64_t count = 0;
    int64_t batch_size = 1;
  };

  /// Takes `most` batches or fewer from the front, or one from the back. Empty if none is left.
  static Range claim(Share& share, bool from_front, int32_t most);
  void work(int thread);
  void serve(int thread);
  void announce();
  void stop();

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::mutex mutex_;
  std::condition_variable wake_;

  alignas(apart) std::atomic<uint32_t> epoch_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  Job job_;

  alignas(apart) std::atomic<int32_t> unfinished_{0};
};

}  // namespace hone
