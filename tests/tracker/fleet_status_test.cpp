// What an operator sees of the broker's devices, and what a board's credential lets it do there.
#include <gmock/gmock.h>

#include "rpc/download.h"
#include "rpc/wire.h"
#include "tracker/admission.h"
#include "tracker/broker.h"
#include "tracker/status_json.h"
#include "tracker/web/metrics.h"

namespace hone {
namespace {

using namespace rpc;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::StartsWith;

constexpr Duration lease = 10s;
constexpr Peer client = 100;

class FleetTest : public testing::Test {
 protected:
  void say(Peer from, Message message) {
    broker.receive(from, std::move(message), now, origins[from]);
    broker.check_invariants();
  }
  void join(Peer runner, const std::string& name, const Origin& origin, uint64_t machine = 0) {
    origins[runner] = origin;
    own[runner] = {.key = "key", .name = name, .machine = machine, .version = "1.2.3"};
    beat(runner);
  }
  void beat(Peer runner) { say(runner, first_status(own.at(runner))); }
  void pass(Duration time, const std::vector<Peer>& alive) {
    for (const Instant end = now + time; now < end;) {
      broker.tick(now += 1s);
      for (const Peer runner : alive) beat(runner);
    }
  }
  std::map<std::string, DeviceState> states() const {
    std::map<std::string, DeviceState> states;
    for (const DeviceStatus& status : broker.devices())
      EXPECT_TRUE(states.emplace(status.device->name, status.state).second);
    return states;
  }
  template <typename Kind>
  std::vector<Peer> receivers() const {
    std::vector<Peer> peers;
    for (const auto& [to, message] : sent) {
      if (std::holds_alternative<Kind>(message)) peers.push_back(to);
    }
    return peers;
  }
  Broker new_broker() {
    return {lease,
            now,
            {[this](Peer to, const Message& message) { sent.emplace_back(to, message); },
             [](const Job&, const Report&) {}, [](const std::string&) {}}};
  }
  void restart() {
    const std::string saved = devices_text(broker.saved_devices());
    broker = new_broker();
    broker.restore(parse_devices(saved));
  }

  Instant now = Clock::now();
  std::map<Peer, Origin> origins;
  std::map<Peer, Device> own;
  std::vector<std::pair<Peer, Message>> sent;
  Broker broker = new_broker();
};

TEST_F(FleetTest, ALostDeviceKeepsItsVersionAddressAndLastContactAcrossARestart) {
  join(1, "pi", {"10.0.0.1", "pi"});
  pass(3s, {});
  EXPECT_EQ(broker.devices().at(0).silent_ms, 3000);
  pass(57s, {});
  restart();
  const DeviceStatus status = broker.devices().at(0);
  EXPECT_EQ(status.state, DeviceState::lost);
  EXPECT_EQ(status.device->version, "1.2.3");
  EXPECT_EQ(status.address, "10.0.0.1");
  EXPECT_EQ(status.credential, "pi");
  EXPECT_NEAR(status.silent_ms, 60'000, 1000);
}

TEST_F(FleetTest, ARunnerThatRestartsIsListedOnceAndKeepsItsName) {
  join(1, "pi", {"10.0.0.1"}), join(2, "pi", {"10.0.0.2"});
  beat(1);  // It was on its way.
  EXPECT_THAT(states(), ElementsAre(Pair("pi", DeviceState::idle)));
  pass(2 * lease, {2});
  EXPECT_THAT(states(), ElementsAre(Pair("pi", DeviceState::idle)));
}

TEST_F(FleetTest, ClonesThatAgreeInEveryMarkComeApartAndStaySo) {
  join(1, "vm", {"10.0.0.1"}), join(2, "vm", {"10.0.0.2"});
  pass(1s, {1, 2});
  const std::string later = broker.devices().at(1).device->name;
  EXPECT_THAT(later, testing::MatchesRegex(R"(vm\.[0-9a-f]{6})"));
  say(client, Query{.topic = Topic::drain, .text = later});
  restart();
  join(3, "vm", {"10.0.0.2"}), join(4, "vm", {"10.0.0.1"});
  EXPECT_THAT(states(),
              ElementsAre(Pair("vm", DeviceState::idle), Pair(later, DeviceState::drained)));
}

TEST_F(FleetTest, ClonesBehindOneAddressComeApartToo) {
  for (const Peer runner : {1, 2, 3, 4}) join(runner, "vm", {"10.0.0.1"});
  pass(1s, {1, 2, 3, 4});
  EXPECT_EQ(states().size(), 4);
}

TEST_F(FleetTest, ARunnerOfAnotherProtocolIsListedUntilItIsUpgraded) {
  const Origin origin{"10.0.0.1"};
  broker.note_incompatible({.key = "key", .name = "pi", .version = "9.0"}, 99, origin, now);
  broker.note_incompatible({}, 1, origin, now);
  say(client, Job{.id = {client, 1}, .key = "key"});
  pass(1h, {});
  restart();
  EXPECT_THAT(receivers<Job>(), IsEmpty());
  EXPECT_THAT(states(), ElementsAre(Pair("10.0.0.1", DeviceState::incompatible),
                                    Pair("pi", DeviceState::incompatible)));
  EXPECT_THAT(broker.devices().at(1).advice, StartsWith("its Hone 9.0 speaks protocol version 99"));
  join(1, "pi", origin);
  EXPECT_THAT(states(), ElementsAre(Pair("pi", DeviceState::idle)));
}

TEST_F(FleetTest, ABoardSpeaksOnlyOfTheJobThatItHolds) {
  const Attachment attachment = attach(copy_bytes("weights"));
  join(1, "holder", {"", "holder"}), join(2, "other", {"", "other"});
  say(client, Job{.id = {client, 1}, .key = "key", .attachments = {attachment}});
  say(2, ChunkRequest{.peer = client, .hash = attachment.hash});
  say(1, ChunkRequest{.peer = client, .hash = content_hash("another job's")});
  say(1, ChunkRequest{.peer = 2, .hash = attachment.hash});
  say(2, Chunk{.peer = 1, .hash = attachment.hash, .bytes = "swapped"});
  say(2, Report{.job = {client, 1}});
  EXPECT_THAT(receivers<ChunkRequest>(), IsEmpty());
  EXPECT_THAT(receivers<Chunk>(), IsEmpty());
  EXPECT_THAT(receivers<Report>(), IsEmpty());

  say(1, ChunkRequest{.peer = client, .hash = attachment.hash});
  say(1, Chunk{.peer = client});
  say(1, Report{.job = {client, 1}});
  EXPECT_THAT(receivers<ChunkRequest>(), ElementsAre(client));
  EXPECT_THAT(receivers<Chunk>(), ElementsAre(client));
  EXPECT_THAT(receivers<Report>(), ElementsAre(client));
}

TEST(Download, TakesChunksOnlyFromTheirOwner) {
  const ContentHash hash = content_hash("abc");
  Download download(1, {{hash, 3}}, {});
  download.requests({}, lease);
  download.take({.peer = 2, .hash = hash, .bytes = "xyz"}, {});
  download.take({.peer = 1, .hash = hash, .bytes = "abc"}, {});
  EXPECT_EQ(download.attachments().at(0).bytes.view(), "abc");
}

TEST_F(FleetTest, ABoardCannotReachAnotherDevicesNameThroughItsSuffix) {
  join(1, "rack.abc123", {"", "rack.abc123"}), join(2, "rack", {"", "rack"});
  join(3, "rack", {"", "rack"}, uint64_t{0xabc123} << 40);
  EXPECT_THAT(states(), ElementsAre(testing::Key("rack"), testing::Key("rack.abc123"),
                                    testing::Key("rack/abc123")));
}

TEST_F(FleetTest, ABoardHasALimitedNumberOfDevices) {
  for (Peer runner = 1; runner <= Broker::most_devices_of_a_board + 1; ++runner)
    broker.receive(runner, first_status({.name = fmt::format("pi/{}", runner)}), now, {"", "pi"});
  EXPECT_EQ(broker.devices().size(), Broker::most_devices_of_a_board);
  EXPECT_THAT(receivers<Goodbye>(), ElementsAre(Broker::most_devices_of_a_board + 1));
}

TEST_F(FleetTest, AnExpelledBoardsJobGoesToAnotherBoard) {
  join(1, "pi/0", {"", "pi"}), join(2, "pi/1", {"", "pi"}), join(3, "pi2", {"", "pi2"});
  say(client, Job{.id = {client, 1}, .key = "key"});
  broker.expel("pi", now);
  broker.check_invariants();
  EXPECT_THAT(receivers<Job>(), ElementsAre(1, 3));
  EXPECT_THAT(receivers<Goodbye>(), ElementsAre(1, 2));
  EXPECT_THAT(states(), ElementsAre(Pair("pi2", DeviceState::busy)));
}

TEST_F(FleetTest, TheMetricsCountJobsAndKeepNamesApartAsText) {
  join(1, "a\"\\\n\xff", {"10.0.0.1"}), join(2, "a\"\\\n\xfe", {"10.0.0.2"}, uint64_t{1} << 40);
  for (const uint64_t number : {1, 2, 3, 4}) say(client, Job{.id = {client, number}, .key = "key"});
  pass(2s, {});
  say(1, Report{.job = {client, 1}});
  const std::string text = web::metrics_text(broker.status());
  for (const char* line :
       {R"(hone_device_jobs_total{key="key",name="a\"\\\n�"} 1)",
        R"(hone_device_jobs_total{key="key",name="a\"\\\n�.000001"} 0)",
        R"(hone_device_busy_seconds_total{key="key",name="a\"\\\n�.000001"} 2)",
        R"(hone_pool_devices{key="key",state="busy"} 2)", R"(hone_pool_queued_jobs{key="key"} 1)",
        R"(hone_jobs_finished_total{outcome="done"} 1)", "hone_clients 1"})
    EXPECT_THAT(text, HasSubstr(fmt::format("\n{}\n", line)));
}

TEST_F(FleetTest, ATargetThatCannotBeReadSpoilsNoListing) {
  Peer runner = 0;
  for (const char* target :
       {"", "[[", "7", R"({"triple": 1})", R"({"triple":"","l2_bytes":1,"gpu":3})"})
    say(++runner, first_status({.target = target, .name = target}));
  const nlohmann::ordered_json listed = devices_json(broker.devices(), true);
  ASSERT_EQ(listed.size(), runner);
  for (const auto& device : listed) EXPECT_EQ(device["target"], "unknown");
}

TEST(Admission, ACredentialServesOnlyItsOwnNamesAndKeys) {
  const Grant grant{.name = "pi", .keys = {"cpu", "gpu"}};
  const auto objection = [&](const std::string& key, const std::string& name) {
    return objection_to(first_status({.key = key, .name = name}), &grant).value_or("");
  };
  EXPECT_EQ(objection("cpu", "pi"), "");
  EXPECT_EQ(objection("gpu", "pi/cuda:0"), "");
  for (const char* name : {"pi2", "pi.abc123", "p", ""})
    EXPECT_THAT(objection("cpu", name), HasSubstr("only the names pi and pi/"));
  EXPECT_THAT(objection("other", "pi"), HasSubstr("only --key cpu or gpu"));
  EXPECT_THAT(objection("cpu", "pi/" + std::string(300, 'x')), HasSubstr("name has 303 bytes"));
}

}  // namespace
}  // namespace hone
