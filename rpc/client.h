#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "rpc/client_session.h"
#include "rpc/link.h"

namespace hone::rpc {

/// Talks to a tracker. It has a thread of its own for heartbeats, so its user may compute for as
/// long as it likes. Use it from one thread.
///
/// Waiting throws `InputError` for a wrong token or protocol version, and `Error` if the tracker
/// does not answer within seconds of the start, or later stays away for minutes.
class Client {
 public:
  /// `notify` is called on the user's thread, while it waits.
  Client(const Address& address, const Token& token, Notify notify);
  /// Abandons the jobs that are out.
  ~Client();

  /// Nothing only if `stop` is requested first.
  std::optional<Answer> ask(Query query, const std::stop_token& stop);
  /// Throws `InputError` if the tracker declines, and `Error` if its database fails.
  Answer ask(Query query);

  /// Makes `pulse` count this pool's devices, and those that have this compiler.
  void watch(const PoolId& pool, const std::string& compiler);
  /// Nothing until the tracker has heard what is watched.
  std::optional<Pulse> pulse() const;

  /// Fills in the job's id and pool, and returns its number. Throws `InputError` for a body that is
  /// too large.
  uint64_t submit(const PoolId& pool, Job job);
  void stop_jobs();
  /// Each job is reported exactly once.
  std::optional<Report> wait(Duration timeout);

 private:
  void serve();
  void receive(Message message);
  void tick();
  template <typename Change>
  void publish(const Change& change);
  template <typename Condition>
  bool await(std::unique_lock<std::mutex>& lock, Duration timeout, const Condition& condition);

  std::string tracker_;
  Notify notify_;
  uint64_t next_job_ = 1;
  uint64_t next_query_ = 1;

  // What the loop's thread tells the user's.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Report> reports_;
  std::deque<std::string> notices_;
  std::optional<Answer> answer_;
  std::optional<Pulse> pulse_;
  std::exception_ptr error_;

  // The loop's thread alone uses these.
  EventLoop loop_;
  Link link_;
  ClientSession session_;
  std::optional<Query> query_;
  Instant asked_at_;
  bool is_watching_ = false;

  std::thread thread_;
};

}  // namespace hone::rpc
