#include <gmock/gmock.h>

#include <atomic>
#include <random>

#include "database/upkeep.h"
#include "rpc/wire.h"
#include "runners/runner.h"
#include "runtime/base/file.h"
#include "runtime/target/json.h"
#include "tests/fixtures/refusal.h"
#include "tests/fixtures/scratch_folder.h"
#include "tracker/sync.h"
#include "tracker/tracker.h"

namespace hone {
namespace {

using namespace rpc;
using namespace std::chrono_literals;

const Target board{"aarch64-linux-gnu", "cortex-a76", {"neon"}, 65536, 524288, 2097152, 4};
const PoolId pool{"pi5", to_json(board)};

const Device device{.key = pool.key, .target = pool.target, .name = "pi", .memory_bytes = 1 << 30};

const Scope everything{.everything = true};

void ignore(const std::string& /*text*/) {}

TrialJob trial_job() {
  TrialJob job{
      .labels = {
          .task_name = "dense", .structure = "shape", .default_schedule = "a", .generator = 3}};
  const TrialTensor x{
      .name = "x", .dtype = DType::i8, .shape = {7, 2}, .low = -3, .high = 3, .is_constant = true};
  const TrialTensor y{.name = "y", .dtype = DType::f32};
  job.batch.task = {"kernel", board, {{"n0", 7}}, {x}, {y}, 99, DType::f16, true};
  job.batch.plain = {"plain", "module"};
  job.batch.candidates = {{"a", "first"}, {"b"}};
  job.batch.incumbent_ratio = 0.5;
  job.batch.confirm = true;
  return job;
}

/// A tracker and a runner on loopback, on a thread of their own.
class Lab {
 public:
  explicit Lab(JobHandler handler, std::optional<Database> database = {},
               std::optional<DriftGuard> guard = {})
      : tracker_(loop_, Address::parse("127.0.0.1:0"), token, 60s, std::move(database), ignore),
        runner_(loop_, address(), token, {device, 0, std::move(guard)}, std::move(handler)),
        thread_([this] { loop_.run(); }) {}
  ~Lab() { loop_.stop(); }

  const Address& address() const { return tracker_.address(); }

  const Token token = Token::random();

 private:
  EventLoop loop_;
  Tracker tracker_;
  Runner runner_;
  std::jthread thread_;
};

Report echo(const Job& job, const std::stop_token& /*stop*/) {
  return {.body = job.body, .attachments = job.attachments};
}

TEST(Transport, CarriesAttachmentsLargerThanAnyMessageBothWays) {
  std::string large(most_frame_bytes + 12'345, 0);
  std::generate(large.begin(), large.end(), std::minstd_rand(1));
  const Lab lab(echo);
  Client client(lab.address(), lab.token, ignore);
  const Attachment attachment = attach(copy_bytes(large));
  client.submit(pool, {.body = "body", .attachments = {attachment, attach({}), attachment}});
  const Report report = client.wait(60s).value();
  EXPECT_EQ(report.device, "pi");
  EXPECT_EQ(report.body, "body");
  ASSERT_EQ(report.attachments.size(), 3);
  EXPECT_TRUE(report.attachments[2].bytes.view() == large);
  EXPECT_REFUSED(client.submit(pool, {.body = large}), "too large");
}

TEST(Transport, StoppingReturnsWhatARunningJobHas) {
  std::atomic<bool> has_started = false;
  const Lab lab([&](const Job&, const std::stop_token& stop) {
    has_started = true;
    while (!stop.stop_requested()) std::this_thread::sleep_for(1ms);
    return Report{.body = "half"};
  });
  Client client(lab.address(), lab.token, ignore);
  client.submit(pool, {});
  client.submit(pool, {});
  while (!has_started) std::this_thread::sleep_for(1ms);
  client.stop_jobs();
  std::map<uint64_t, std::string> bodies;
  for (int i = 0; i < 2; ++i) {
    const Report report = client.wait(60s).value();
    EXPECT_EQ(report.outcome, Outcome::stopped);
    bodies[report.job.number] = report.body;
  }
  EXPECT_THAT(bodies, testing::ElementsAre(std::pair(1, "half"), std::pair(2, "")));
}

/// The parameter is a kind of job, and which run answers when the second is throttled.
using Throttling = testing::TestWithParam<std::pair<JobKind, std::string>>;
INSTANTIATE_TEST_SUITE_P(Jobs, Throttling,
                         testing::Values(std::pair(JobKind::trials, "3"),
                                         std::pair(JobKind::benchmark, "3"),
                                         std::pair(JobKind::modules, "2")));

TEST_P(Throttling, OnlyTimingsAreTakenAgain) {
  std::atomic<int> runs = 0;
  int slow_probes = 0;
  const auto probe = [&] { return runs == 2 && ++slow_probes < 8 ? 2.0 : 1.0; };
  const Lab lab(
      [&](const Job&, const std::stop_token&) { return Report{.body = std::to_string(++runs)}; },
      {}, DriftGuard(0.25, probe));
  Client client(lab.address(), lab.token, ignore);
  for (const std::string& expected : {std::string("1"), GetParam().second}) {
    client.submit(pool, {.kind = GetParam().first});
    EXPECT_EQ(client.wait(60s).value().body, expected);
  }
}

TEST(Transport, AWrongTokenIsNamed) {
  const Lab lab(echo);
  Client client(lab.address(), Token::random(), ignore);
  EXPECT_REFUSED(client.ask({}), "token");
}

TEST(Transport, AnotherProtocolVersionIsNamed) {
  const Token token = Token::random();
  EventLoop loop;
  std::optional<Listener> newer;
  const auto reply = [&](const Caller& from, std::string_view) {
    newer->send(from.peer, std::string_view("HONE\x63\0\0\0", 8));
  };
  newer.emplace(loop, Address::parse("localhost:0"), token, Listener::Handlers{reply, [] {}});
  const std::jthread thread([&] { loop.run(); });
  EXPECT_REFUSED(Client(newer->address(), token, ignore).ask({}), "protocol version 99");
  loop.stop();
}

TEST(Transport, TheTrackerOutlivesGarbageAndAnswersOtherVersionsWithItsOwn) {
  const Lab lab(echo);
  EventLoop loop;
  std::optional<Dialer> stranger;
  std::optional<uint32_t> version;
  const auto on_frame = [&](std::string_view frame) {
    version = version_of(frame);
    loop.stop();
  };
  const auto on_event = [&](Dialer::Event) {
    stranger->send("");
    stranger->send(encode(Query{}).substr(0, 20));
    stranger->send(std::string_view("HONE\x63\0\0\0", 8));
  };
  stranger.emplace(loop, lab.address(), lab.token, random_route(),
                   Dialer::Handlers{on_frame, on_event});
  loop.run();
  EXPECT_EQ(version, protocol_version);
}

TEST(Transport, ResultsAreFiledOnceAndDatabasesCatchUpBothWays) {
  const ScratchFolder folder;
  const BatchResult result{
      {{.samples = {0.25}, .ratio = 0.5, .confirmed = true}, {Failure::interrupted}}};
  const Lab lab([&](const Job&, const std::stop_token&) { return pack(result); },
                Database::open(folder / "tracker"));
  Client client(lab.address(), lab.token, ignore);
  const TrialJob job = trial_job();
  client.submit(pool, pack(job));
  const Report report = client.wait(60s).value();

  Database colleague = Database::open(folder / "colleague");
  fetch_results(colleague, client, everything);
  const std::vector<StoredTrial> trials =
      stored_trials(job, batch_result_of(report, 2), report.device);
  ASSERT_EQ(trials.size(), 1);
  EXPECT_EQ(colleague.trials(task_key(stored_task(job))), trials);

  Database mine = Database::open(folder / "mine");
  mine.add(stored_task(job), trials);
  std::vector<StoredTrial> many_pages(300);
  for (size_t i = 0; i < many_pages.size(); ++i)
    many_pages[i].schedule = std::string(3000 + i, 's');
  mine.add(stored_task(job), many_pages);
  mine.remember_pool("pi5", board);
  EXPECT_EQ(send_results(mine, client, everything), 300);
  EXPECT_EQ(send_results(mine, client, everything), 0);
  fetch_results(colleague, client, everything);
  EXPECT_EQ(colleague.trials(task_key(stored_task(job))).size(), 301);
  EXPECT_EQ(fingerprints(colleague, everything), fingerprints(mine, everything));
}

TEST(Transport, WhatEitherSidePrunedComesBackOnlyOnRequest) {
  const ScratchFolder folder;
  const Lab lab(echo, Database::open(folder / "tracker"));
  Client client(lab.address(), lab.token, ignore);
  const StoredTask task = stored_task(trial_job());
  const Scope own{.kernels = {kernel_key(task.kernel)}};
  Database mine = Database::open(folder / "mine");
  Database theirs = Database::open(folder / "tracker");
  mine.add(task, {{{"a"}, {"b"}}});
  EXPECT_EQ(send_results(mine, client, own), 2);

  EXPECT_EQ(prune(mine, 3), 2);
  theirs.add(task, {{{"c"}}});
  EXPECT_EQ(fetch_results(mine, client, own), 1);
  EXPECT_EQ(fingerprints(mine, own), fingerprints(theirs, own));
  EXPECT_EQ(fetch_results(mine, client, everything), 2);

  EXPECT_EQ(prune(theirs, 3), 3);
  EXPECT_EQ(send_results(mine, client, own), 0);
  EXPECT_EQ(send_results(mine, client, everything), 3);
}

TEST(Transport, ATaskWithMoreMeasurementsThanOneListingHoldsArrivesInOrder) {
  const ScratchFolder folder;
  const StoredTask task = stored_task(trial_job());
  std::vector<StoredTrial> trials(10'001);
  for (size_t i = 0; i < trials.size(); ++i) trials[i].schedule = std::to_string(i);
  Database::open(folder / "tracker").add(task, trials);
  const Lab lab(echo, Database::open(folder / "tracker"));
  Client client(lab.address(), lab.token, ignore);
  Database mine = Database::open(folder / "mine");
  fetch_results(mine, client, everything);
  EXPECT_TRUE(mine.trials(task_key(task)) == trials);
}

TEST(Wire, ATrialJobSurvivesPacking) {
  EXPECT_EQ(unpack_trial_job(pack(trial_job())), trial_job());
}

TEST(Wire, ATrialJobOfAnUnknownTypeIsRefused) {
  TrialJob job = trial_job();
  job.batch.task.outputs[0].dtype = DType{200};
  EXPECT_THAT([&] { unpack_trial_job(pack(job)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("unknown code, 200")));
}

TEST(Token, IsPrivateAndReadsTheSameAfterAnEditorHasSavedIt) {
  const ScratchFolder folder;
  const auto file = folder / "new" / "token";
  EXPECT_REFUSED(Token::read(file), "no token file");
  ASSERT_TRUE(Token::random().write_new(file));
  EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms(0600));
  const std::string key = Token::read(file).own_keys().secret;
  EXPECT_FALSE(Token::random().write_new(file));
  EXPECT_NE(Token::read(file).tracker_keys().secret, key);

  write_file(file, "\xef\xbb\xbf" + read_file(file).substr(0, 64) + " \r\n");
  std::filesystem::permissions(file, std::filesystem::perms(0644));
  EXPECT_REFUSED(Token::read(file), "chmod 600");
  std::filesystem::permissions(file, std::filesystem::perms(0600));
  EXPECT_EQ(Token::read(file).own_keys().secret, key);
  std::string capitals = read_file(file).substr(3);
  for (char& digit : capitals) digit = static_cast<char>(std::toupper(digit));
  write_file(file, "\n\t" + capitals + "\n");
  EXPECT_EQ(Token::read(file).own_keys().secret, key);
  write_file(file, "password");
  EXPECT_REFUSED(Token::read(file), "not a token file");
}

TEST(Address, TakesHostsPortsAndBrackets) {
  EXPECT_EQ(Address::parse("lab:9000").endpoint, "tcp://lab:9000");
  EXPECT_EQ(Address::parse("lab").text, "lab:7463");
  EXPECT_EQ(Address::parse("[::1]:80").endpoint, "tcp://[::1]:80");
  for (const char* text :
       {"", ":80", "lab:", "lab:x", "lab:70000", "::1", "[::1", "tcp://lab:80"}) {
    EXPECT_REFUSED(Address::parse(text), "not an address");
  }
}

}  // namespace
}  // namespace hone
