#include "runners/runner.h"

#include <new>
#include <utility>

#include "runtime/base/error.h"

namespace hone {

using namespace rpc;

Runner::Runner(EventLoop& loop, const Address& address, const Token& token, RunnerOptions options,
               JobHandler handler)
    : loop_(&loop),
      options_(std::move(options)),
      handler_(std::move(handler)),
      session_(options_.device, options_.cache_bytes,
               {.send = [this](const Message& message) { link_.send(message); },
                .start = [this](Job job) { start(std::move(job)); },
                .stop = [this] { job_stop_.request_stop(); }}),
      link_(loop, address, token,
            {.on_message =
                 [this, tracker = address.text](Message message) {
                   if (!std::exchange(has_joined_, true))
                     options_.log("registered with the tracker at " + tracker);
                   session_.receive(std::move(message), Clock::now());
                 },
             .on_connect = [this] { session_.announce(Clock::now()); },
             .notify = options_.log}),
      thread_([this](const std::stop_token& stop) { work(stop); }) {
  loop.on_tick([this] {
    link_.tick(Clock::now());
    session_.tick(Clock::now());
  });
}

Runner::~Runner() {
  link_.send(Goodbye{});
  job_stop_.request_stop();
}

void Runner::start(Job job) {
  const std::scoped_lock lock(mutex_);
  next_job_ = std::move(job);
  job_stop_ = {};
  changed_.notify_one();
}

void Runner::work(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, stop, [&] { return next_job_.has_value(); })) return;
    const Job job = std::exchange(next_job_, std::nullopt).value();
    const std::stop_token job_stop = job_stop_.get_token();
    lock.unlock();

    Report report = carry_out(job, job_stop);
    std::optional<DriftGuard>& guard = options_.drift_guard;
    const bool has_drifted = guard && job.kind != JobKind::modules &&
                             report.outcome == Outcome::done && !guard->keeps_timings(Clock::now());
    if (has_drifted) report = {.outcome = Outcome::drifted};
    loop_->post([this, has_drifted, report = std::move(report)]() mutable {
      session_.set_paused(has_drifted, Clock::now());
      session_.finish(std::move(report), Clock::now());
    });
    if (has_drifted) wait_out_drift(stop);
  }
}

Report Runner::carry_out(const Job& job, const std::stop_token& stop) const {
  Report report;
  try {
    report = handler_(job, stop);
  } catch (const Error& error) {
    report = {.outcome = Outcome::failed, .problem = error.what()};
  } catch (const std::bad_alloc&) {
    report = {.outcome = Outcome::failed, .problem = "out of memory"};
  }
  if (stop.stop_requested()) {
    report.outcome = Outcome::stopped;
  } else if (report.outcome == Outcome::failed) {
    options_.log("a job failed: " + report.problem);
  }
  return report;
}

void Runner::wait_out_drift(const std::stop_token& stop) {
  options_.log("this device's speed has changed; dropping the last timings and pausing");
  do {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, Duration(250), [] { return false; });
  } while (!stop.stop_requested() && !options_.drift_guard.value().may_resume(Clock::now()));
  loop_->post([this] { session_.set_paused(false, Clock::now()); });
}

}  // namespace hone
