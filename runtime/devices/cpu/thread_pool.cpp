#include "runtime/devices/cpu/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>

#include "runtime/base/error.h"

namespace hone {
namespace {

using Clock = std::chrono::steady_clock;

/// Outlasts the serial kernels between a model's parallel ones; waking a thread takes about 50 us.
constexpr std::chrono::milliseconds spin_before_sleep{1};

/// Enough batches to balance the load, and few enough that claiming them costs nothing.
constexpr int64_t batches_per_thread = 256;
/// A claim is at most one such part of what is left of a share, so the last ones are small.
constexpr int32_t parts_of_a_share = 4;

void pause_briefly() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

/// Spins for some tens of microseconds. If `done` is still false, lets any other thread that wants
/// this core have it, since that may be the very one being waited for.
template <typename Predicate>
bool spin_until(Predicate done) {
  for (int i = 0; i < 1024; ++i) {
    if (done()) return true;
    pause_briefly();
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads, Workers workers) : shares_(std::max(threads, 1)) {
  if (workers == Workers::borrowed) return;
  try {
    for (int thread = 1; thread < threads; ++thread) {
      workers_.emplace_back(&ThreadPool::serve, this, thread);
    }
  } catch (const std::system_error& error) {
    stop();
    throw Error("cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  announce();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t count, Task task, void* context) {
  if (threads() == 1 || count <= 1) {
    for (int64_t i = 0; i < count; ++i) task(context, i, 0);
    return;
  }
  const int64_t batch_size = (count - 1) / (batches_per_thread * threads()) + 1;
  const int64_t batches = (count - 1) / batch_size + 1;
  job_ = {task, context, count, batch_size};
  unfinished_.store(static_cast<int32_t>(batches), std::memory_order_relaxed);
  const auto boundary = [&](int thread) {
    return static_cast<int32_t>((batches * thread + threads() - 1) / threads());
  };
  for (int thread = 0; thread < threads(); ++thread) {
    shares_[thread].unclaimed.store({boundary(thread), boundary(thread + 1)},
                                    std::memory_order_release);
  }
  announce();
  work(0);
  while (!spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
  }
}

void ThreadPool::announce() {
  ++epoch_;
  if (sleepers_ == 0) return;
  // Once the mutex has been free, every sleeper has either seen the epoch or is waiting.
  {
    const std::lock_guard lock(mutex_);
  }
  wake_.notify_all();
}

ThreadPool::Range ThreadPool::claim(Share& share, bool from_front, int32_t most) {
  Range range = share.unclaimed.load(std::memory_order_relaxed);
  while (range.begin < range.end) {
    const int32_t count = std::clamp((range.end - range.begin) / parts_of_a_share, 1, most);
    const int32_t cut = from_front ? range.begin + count : range.end - 1;
    const Range front{range.begin, cut};
    const Range back{cut, range.end};
    if (share.unclaimed.compare_exchange_weak(range, from_front ? back : front,
                                              std::memory_order_acquire))
      return from_front ? front : back;
  }
  return {};
}

void ThreadPool::work(int thread) {
  int32_t finished = 0;
  for (int distance = 0; distance < threads(); ++distance) {
    Share& share = shares_[(thread + distance) % threads()];
    while (true) {
      // Each claim waits for the loads in flight, so they grow as the thread shows progress.
      const Range taken = claim(share, distance == 0, finished + 1);
      if (taken.begin == taken.end) break;
      const Job job = job_;
      const int64_t end = std::min(job.count, taken.end * job.batch_size);
      for (int64_t task = taken.begin * job.batch_size; task < end; ++task)
        job.task(job.context, task, thread);
      finished += taken.end - taken.begin;
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::help(int thread, const std::atomic<bool>& done) {
  while (!done) {
    const uint32_t seen = epoch_;
    work(thread);
    while (!spin_until([&] { return epoch_ != seen || done; })) {
    }
  }
}

void ThreadPool::serve(int thread) {
  uint32_t seen = 0;
  const auto announced = [&] { return epoch_ != seen; };
  while (!stopping_) {
    work(thread);
    const Clock::time_point bedtime = Clock::now() + spin_before_sleep;
    while (!spin_until(announced)) {
      if (Clock::now() < bedtime) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, announced);
      --sleepers_;
    }
    seen = epoch_;
  }
}

}  // namespace hone
