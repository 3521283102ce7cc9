#include <gmock/gmock.h>

#include <random>

#include "rpc/client_session.h"
#include "runners/runner_session.h"
#include "runtime/base/error.h"
#include "runtime/base/limits.h"
#include "tracker/broker.h"

namespace hone {
namespace {

using namespace rpc;
using namespace std::chrono_literals;

constexpr Duration lease = 1000ms;
constexpr Duration step = 100ms;
constexpr Peer tracker = 0;

/// The real broker and sessions, on a network that drops, delays and repeats messages, while
/// runners die, freeze and join and the tracker restarts. Then the trouble ends.
class Simulation {
 public:
  explicit Simulation(unsigned seed) : random_(seed) {
    restart_tracker();
    for (const char* target : {"a", "a", "b"}) add_runner(target);
    add_client("a");
    add_client(chance(2) ? "a" : "b");
  }

  /// Throws `BrokenInvariant`.
  void run() {
    for (int i = 0; i < 20; ++i) {
      make_trouble();
      advance();
    }
    is_calm_ = true;
    for (int i = 0; i < 200 && (!open_.empty() || broker_->job_count() > 0); ++i) advance();
    HONE_CHECK(open_.empty());
    HONE_CHECK(broker_->job_count() == 0);
  }

  int lost_jobs = 0;
  int done_jobs = 0;

 private:
  struct Board {
    std::optional<RunnerSession> session;
    std::optional<Job> running;
    Instant ends_at;
    Instant frozen_until;
    bool was_stopped = false;
  };

  bool chance(unsigned one_in) { return random_() % one_in == 0; }
  Duration up_to(int steps) { return step * (random_() % steps); }

  void send(Peer from, Peer to, const Message& message) {
    if (!is_calm_ && chance(8)) return;
    do {
      const Duration delay = !is_calm_ && chance(6) ? up_to(15) : 0ms;
      network_.emplace(now_ + delay, std::tuple(from, to, message));
    } while (!is_calm_ && chance(10));
  }

  void restart_tracker() {
    broker_.emplace(
        lease, now_,
        Broker::Handlers{[this](Peer to, const Message& message) { send(tracker, to, message); },
                         [](const Job&, const Report&) {}, [](const std::string&) {}});
  }

  void add_runner(const std::string& target) {
    const Peer self = ++last_peer_;
    Board& board = boards_[self];
    const auto start = [this, &board, target](Job job) {
      HONE_CHECK(!board.running && job.target == target);
      board.running = std::move(job);
      board.ends_at = now_ + up_to(4);
      board.was_stopped = false;
    };
    board.session.emplace(Device{.key = "key", .target = target, .name = std::to_string(self)}, 0,
                          RunnerSession::Handlers{[this, self](const Message& message) {
                                                    send(self, tracker, message);
                                                  },
                                                  start, [&board] { board.was_stopped = true; }});
    board.session->receive(Pulse{.lease = lease}, now_);
    targets_[self] = target;
  }

  void add_client(const std::string& target) {
    const Peer self = ++last_peer_;
    const auto deliver = [this](const Report& report) {
      HONE_CHECK(open_.erase(report.job) == 1);
      HONE_CHECK(report.outcome == Outcome::done || report.outcome == Outcome::lost);
      HONE_CHECK(report.outcome == Outcome::lost || report.body == body_of(report.job));
      ++(report.outcome == Outcome::done ? done_jobs : lost_jobs);
    };
    clients_
        .try_emplace(
            self, self,
            ClientSession::Handlers{
                [this, self](const Message& message) { send(self, tracker, message); }, deliver})
        .first->second.receive(Pulse{.lease = lease}, now_);
    targets_[self] = target;
  }

  static std::string body_of(const JobId& job) {
    return fmt::format("{}.{}", job.client, job.number);
  }

  void make_trouble() {
    for (auto& [self, client] : clients_) {
      if (!chance(4)) continue;
      const JobId id{self, ++last_job_};
      open_.insert(id);
      client.submit({.id = id,
                     .key = "key",
                     .target = targets_[self],
                     .priority = chance(3),
                     .body = body_of(id)});
    }
    const auto victim = std::next(boards_.begin(), static_cast<int>(random_() % boards_.size()));
    if (chance(15)) victim->second.frozen_until = now_ + up_to(20);
    if (chance(15)) {
      add_runner(targets_[victim->first]);
      boards_.erase(victim);
    }
    if (chance(25)) restart_tracker();
    if (chance(60) && clients_.size() > 1) {
      std::erase_if(open_, [&](const JobId& job) { return job.client == clients_.begin()->first; });
      clients_.erase(clients_.begin());
    }
  }

  void advance() {
    now_ += step;
    broker_->tick(now_);
    for (auto& [self, client] : clients_) client.tick(now_);
    for (auto& [self, board] : boards_) {
      if (now_ < board.frozen_until) continue;
      board.session->tick(now_);
      if (!board.running || (now_ < board.ends_at && !board.was_stopped)) continue;
      Report report{.body = std::exchange(board.running, std::nullopt)->body};
      if (board.was_stopped || chance(20))
        report = {.outcome = board.was_stopped ? Outcome::stopped : Outcome::drifted};
      board.session->finish(report, now_);
    }
    while (!network_.empty() && network_.begin()->first <= now_) deliver_next();
    broker_->check_invariants();
  }

  void deliver_next() {
    auto [from, to, message] = std::move(network_.extract(network_.begin()).mapped());
    if (to == tracker) {
      broker_->receive(from, std::move(message), now_);
    } else if (clients_.contains(to)) {
      clients_.at(to).receive(std::move(message), now_);
    } else if (boards_.contains(to) && now_ >= boards_.at(to).frozen_until) {
      boards_.at(to).session->receive(std::move(message), now_);
    }
  }

  std::mt19937 random_;
  Instant now_ = Instant(1h);
  bool is_calm_ = false;
  Peer last_peer_ = tracker;
  uint64_t last_job_ = 0;
  std::optional<Broker> broker_;
  std::map<Peer, Board> boards_;
  std::map<Peer, ClientSession> clients_;
  std::map<Peer, std::string> targets_;
  std::multimap<Instant, std::tuple<Peer, Peer, Message>> network_;
  std::set<JobId> open_;
};

/// The parameter is the first of a share of the seeds.
using Simulations = testing::TestWithParam<unsigned>;
constexpr unsigned seeds_each = 2500;
INSTANTIATE_TEST_SUITE_P(Seeds, Simulations, testing::Range(0U, 10'000U, seeds_each));

TEST_P(Simulations, EveryJobIsReportedOnceAndThenForgotten) {
  int done = 0;
  int lost = 0;
  for (unsigned seed = GetParam(); seed < GetParam() + seeds_each; ++seed) {
    Simulation simulation(seed);
    ASSERT_NO_THROW(simulation.run()) << "seed " << seed;
    done += simulation.done_jobs;
    lost += simulation.lost_jobs;
  }
  EXPECT_GT(lost, 0);
  EXPECT_GT(done, 20 * lost);
}

/// A broker whose runners and clients are played by the test.
class BrokerTest : public testing::Test {
 protected:
  void say(Peer from, Message message) {
    broker.receive(from, std::move(message), now);
    broker.check_invariants();
  }
  void join(Peer runner, const std::string& compiler = "llvm") {
    say(runner, first_status({.key = "key", .name = std::to_string(runner), .compiler = compiler}));
  }
  void join_as(Peer runner, const std::string& name, uint64_t machine, int64_t memory_bytes = 0) {
    say(runner, first_status({.key = "key",
                              .name = name,
                              .compiler = "llvm",
                              .memory_bytes = memory_bytes,
                              .machine = machine}));
  }
  std::map<std::string, DeviceState> states() const {
    std::map<std::string, DeviceState> states;
    for (const DeviceStatus& status : broker.devices()) states[status.device->name] = status.state;
    return states;
  }
  void submit(Peer client, int priority = 0, const std::string& compiler = "") {
    say(client,
        Job{.id = {client, ++last_job}, .key = "key", .compiler = compiler, .priority = priority});
  }
  JobId finish(Peer runner, Outcome outcome = Outcome::done) {
    const JobId job = held.extract(runner).mapped();
    say(runner, Report{.job = job, .outcome = outcome});
    return job;
  }
  /// Only `alive` are heard meanwhile.
  void pass(Duration time, const std::vector<Peer>& alive) {
    for (const Instant end = now + time; now < end;) {
      now += 10ms;
      for (const Peer peer : alive) say(peer, Query{});
    }
  }

  Instant now;
  uint64_t last_job = 0;
  std::map<Peer, JobId> held;
  std::vector<Peer> stopped;
  std::vector<Outcome> outcomes;
  Broker broker{lease,
                now,
                {[this](Peer to, const Message& message) {
                   if (const auto* job = std::get_if<Job>(&message)) held[to] = job->id;
                   if (std::holds_alternative<Stop>(message)) stopped.push_back(to);
                 },
                 [this](const Job&, const Report& report) { outcomes.push_back(report.outcome); },
                 [](const std::string&) {}}};
};

using testing::ElementsAre;

TEST_F(BrokerTest, SharesDeviceTimeNotJobsAndHonoursPriority) {
  for (int i = 0; i < 50; ++i) submit(10), submit(11);
  join(1);
  std::map<Peer, int> jobs;
  for (int i = 0; i < 40; ++i) {
    pass(held[1].client == 10 ? 30ms : 10ms, {10, 11});
    ++jobs[finish(1).client];
  }
  EXPECT_NEAR(jobs[10], 10, 1);
  submit(12, 1);
  finish(1);
  EXPECT_EQ(held[1].client, 12);
}

TEST_F(BrokerTest, ASilentClientFreesItsDeviceWithinALease) {
  join(1);
  submit(10);
  pass(lease, {1});
  EXPECT_THAT(stopped, ElementsAre(1));
  EXPECT_EQ(broker.job_count(), 0);
}

TEST(Broker, RefusesJobsPastItsLimitAndKeepsTheOthers) {
  std::vector<std::string> refusals;
  const auto send = [&](Peer, const Message& message) {
    if (const auto* report = std::get_if<Report>(&message)) refusals.push_back(report->problem);
  };
  Broker broker{lease, {}, {send, [](const Job&, const Report&) {}, [](const std::string&) {}}};
  for (uint64_t number = 1; number <= limits::tracker_jobs + 1; ++number)
    broker.receive(10, Job{.id = {10, number}, .key = "key"}, {});
  EXPECT_THAT(refusals, ElementsAre("the tracker holds 50000 jobs, which is its limit"));
  EXPECT_EQ(broker.job_count(), limits::tracker_jobs);
}

TEST_F(BrokerTest, AJobThatKillsRunnersIsNotPassedOnForEver) {
  for (const Peer runner : {1, 2, 3}) join(runner);
  submit(10);
  pass(lease, {10, 2, 3});
  pass(lease, {10, 3});
  EXPECT_THAT(outcomes, ElementsAre(Outcome::lost));
  EXPECT_FALSE(held.contains(3));
}

TEST_F(BrokerTest, QuarantinesADeviceOnlyForJobsThatOthersFinish) {
  join(1), join(2);
  for (const Outcome elsewhere : {Outcome::failed, Outcome::done}) {
    EXPECT_EQ(broker.devices()[0].state, DeviceState::idle);
    for (int i = 0; i < 3; ++i) submit(10), finish(1, Outcome::failed), finish(2, elsewhere);
  }
  EXPECT_EQ(broker.devices()[0].state, DeviceState::quarantined);
  EXPECT_EQ(broker.devices()[0].failures, 6);
  say(10, Query{.topic = Topic::resume, .text = "1"});
  EXPECT_EQ(broker.devices()[0].state, DeviceState::idle);
}

TEST_F(BrokerTest, AJobTooLargeForThosePresentWaitsAWhileForALargerDevice) {
  join_as(1, "small", 1, 100), join_as(2, "large", 2, 200);
  pass(2 * lease, {1});
  submit(10), finish(1, Outcome::too_large);
  pass(5 * lease, {1, 10});
  join_as(3, "large", 2, 200), finish(3);
  EXPECT_THAT(outcomes, ElementsAre(Outcome::done));

  say(3, Goodbye{});
  EXPECT_EQ(broker.devices().size(), 1);
  submit(10), finish(1, Outcome::too_large);
  pass(Broker::brief_absence - lease, {1, 10});
  EXPECT_EQ(outcomes.size(), 1);
  pass(2 * lease, {1, 10});
  EXPECT_THAT(outcomes, ElementsAre(Outcome::done, Outcome::too_large));
}

TEST_F(BrokerTest, AJobWaitsForNoDeviceThatWouldRefuseItToo) {
  join_as(1, "one", 1, 100), join_as(2, "twin", 2, 100);
  pass(2 * lease, {1});
  submit(10), finish(1, Outcome::too_large);
  EXPECT_THAT(outcomes, ElementsAre(Outcome::too_large));
}

TEST_F(BrokerTest, AfterARestartALargeJobWaitsForAllDevicesToBeHeard) {
  join_as(1, "small", 1, 100);
  submit(10), finish(1, Outcome::too_large);
  join_as(2, "large", 2, 200), finish(2);
  EXPECT_THAT(outcomes, ElementsAre(Outcome::done));
}

TEST_F(BrokerTest, BoardsOfOneNameAreDrainedApartEvenAfterTheirRunnersRestart) {
  using testing::Pair;
  const uint64_t other = uint64_t{0xabc123} << 40;
  join_as(1, "pi", 1), join_as(2, "pi", other);
  say(10, Query{.topic = Topic::drain, .text = "pi.abc123"});
  const auto expected =
      ElementsAre(Pair("pi", DeviceState::idle), Pair("pi.abc123", DeviceState::drained));
  EXPECT_THAT(states(), expected);
  say(1, Goodbye{}), say(2, Goodbye{});
  pass(2 * Broker::brief_absence, {});
  join_as(3, "pi", other), join_as(4, "pi", 1);
  EXPECT_THAT(states(), expected);
}

TEST_F(BrokerTest, ADrainOutlastsAnyAbsence) {
  join(1);
  say(10, Query{.topic = Topic::drain, .text = "1"});
  say(1, Goodbye{});
  broker.tick(now += 30 * 24h);
  join(1);
  EXPECT_EQ(states().at("1"), DeviceState::drained);
}

TEST_F(BrokerTest, AQuarantineOutlastsARestart) {
  join(1), join(2);
  for (int i = 0; i < 3; ++i) submit(10), finish(1, Outcome::failed), finish(2);
  Broker next{lease, now, {[](Peer, const Message&) {}, {}, [](const std::string&) {}}};
  next.restore(parse_devices(devices_text(broker.saved_devices())));
  next.receive(7, first_status({.key = "key", .name = "1"}), now);
  EXPECT_EQ(next.devices().at(0).state, DeviceState::quarantined);
  EXPECT_EQ(next.devices().at(0).failures, 3);
}

TEST_F(BrokerTest, AClientMayListItsOpenJobsInAnyOrder) {
  for (int i = 0; i < 3; ++i) submit(10);
  say(10, ClientStatus{.open = {3, 1}, .next = 4});
  EXPECT_EQ(broker.job_count(), 2);
}

TEST(SavedDevices, KeepTheTextThatDatabasesHold) {
  const std::string text =
      R"([{"device":{"compiler":"llvm","cores":"0-3","instance":4,"machine":2,"memory_bytes":1,)"
      R"("most_threads":3,"name":"pi","pool":{"key":"lab","target":"{}"}},"drained":true,)"
      R"("failures":6,"jobs":5,"left_in_good_standing":false,"quarantined":false,"strikes":0}])";
  const std::vector<SavedDevice> devices = parse_devices(text);
  EXPECT_EQ(pool_of(devices.at(0).device), (PoolId{"lab", "{}"}));
  EXPECT_EQ(devices_text(devices), text);
}

TEST_F(BrokerTest, AThinPoolAsksForModules) {
  join(1, "");
  submit(10, 0, "llvm");
  EXPECT_THAT(outcomes, ElementsAre(Outcome::no_compiler));
}

}  // namespace
}  // namespace hone
