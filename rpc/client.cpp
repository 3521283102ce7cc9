#include "rpc/client.h"

#include <utility>

#include "runtime/base/error.h"

namespace hone::rpc {
namespace {

constexpr std::chrono::seconds first_patience{6};
constexpr std::chrono::minutes later_patience{5};
constexpr std::chrono::seconds query_patience{5};

/// It leaves room in a frame for the rest of the job. Anything larger must be attached.
constexpr size_t most_body_bytes = most_frame_bytes / 2;

}  // namespace

template <typename Change>
void Client::publish(const Change& change) {
  const std::scoped_lock lock(mutex_);
  change();
  changed_.notify_one();
}

template <typename Condition>
bool Client::await(std::unique_lock<std::mutex>& lock, Duration timeout,
                   const Condition& condition) {
  changed_.wait_for(lock, timeout, [&] { return condition() || error_; });
  for (const std::string& notice : std::exchange(notices_, {})) {
    if (notify_) notify_(notice);
  }
  if (condition()) return true;
  if (error_) std::rethrow_exception(error_);
  return false;
}

Client::Client(const Address& address, const Token& token, Notify notify)
    : tracker_(address.text),
      notify_(std::move(notify)),
      link_(loop_, address, token,
            {.on_message = [this](Message message) { receive(std::move(message)); },
             .on_connect =
                 [this] {
                   session_.announce(Clock::now());
                   if (query_) link_.send(*query_);
                 },
             .notify =
                 [this](const std::string& text) { publish([&] { notices_.push_back(text); }); }}),
      session_(link_.self(), {.send = [this](const Message& message) { link_.send(message); },
                              .deliver =
                                  [this](Report report) {
                                    publish([&] { reports_.push_back(std::move(report)); });
                                  }}),
      thread_([this] { serve(); }) {}

Client::~Client() {
  loop_.post([this] {
    link_.send(Goodbye{});
    loop_.stop();
  });
  thread_.join();
}

std::optional<Answer> Client::ask(Query query, const std::stop_token& stop) {
  const uint64_t number = query.number = next_query_++;
  const Topic topic = query.topic;
  loop_.post([this, query = std::move(query)] {
    query_ = query;
    asked_at_ = Clock::now();
    link_.send(query);
  });
  std::unique_lock lock(mutex_);
  while (!await(lock, Duration(50), [&] { return answer_ && answer_->number == number; })) {
    if (stop.stop_requested()) return std::nullopt;
  }
  if (answer_->problem.empty()) return std::exchange(answer_, std::nullopt);
  if (topic < Topic::fingerprints) throw InputError("the tracker says: {}", answer_->problem);
  throw Error("the tracker at {} cannot {} results: {}", tracker_,
              topic == Topic::import_lines ? "store" : "read", answer_->problem);
}

Answer Client::ask(Query query) { return ask(std::move(query), {}).value(); }

void Client::watch(const PoolId& pool, const std::string& compiler) {
  loop_.post([=, this] {
    session_.watch(pool, compiler, Clock::now());
    is_watching_ = true;
  });
}

std::optional<Pulse> Client::pulse() const {
  const std::scoped_lock lock(mutex_);
  return pulse_;
}

uint64_t Client::submit(const PoolId& pool, Job job) {
  if (job.body.size() > most_body_bytes) {
    throw InputError("a job of {} bytes is too large; the limit is {}", job.body.size(),
                     most_body_bytes);
  }
  job.key = pool.key;
  job.target = pool.target;
  const uint64_t number = job.id.number = next_job_++;
  loop_.post([this, job = std::move(job)]() mutable { session_.submit(std::move(job)); });
  return number;
}

void Client::stop_jobs() {
  loop_.post([this] { session_.stop_jobs(Clock::now()); });
}

std::optional<Report> Client::wait(Duration timeout) {
  std::unique_lock lock(mutex_);
  if (!await(lock, timeout, [&] { return !reports_.empty(); })) return std::nullopt;
  Report report = std::move(reports_.front());
  reports_.pop_front();
  return report;
}

void Client::serve() {
  try {
    loop_.on_tick([this] { tick(); });
    loop_.run();
  } catch (...) {
    publish([&] { error_ = std::current_exception(); });
  }
}

void Client::receive(Message message) {
  if (auto* answer = std::get_if<Answer>(&message)) {
    if (!query_ || answer->number != query_->number) return;
    query_.reset();
    return publish([&] { answer_ = std::move(*answer); });
  }
  if (const auto* pulse = std::get_if<Pulse>(&message); pulse != nullptr && is_watching_) {
    publish([&] { pulse_ = *pulse; });
  }
  session_.receive(std::move(message), Clock::now());
}

void Client::tick() {
  const Instant now = Clock::now();
  link_.tick(now);
  if (link_.silence(now) > (link_.has_connected() ? later_patience : first_patience))
    throw Error("{}", link_.absence());
  session_.tick(now);
  if (query_ && now - asked_at_ > query_patience) {
    asked_at_ = now;
    link_.send(*query_);
  }
}

}  // namespace hone::rpc
