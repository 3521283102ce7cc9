// Credentials and other protocol versions, at a real tracker on loopback.
#include <gmock/gmock.h>

#include "rpc/client.h"
#include "rpc/flat.h"
#include "rpc/wire.h"
#include "runtime/base/file.h"
#include "tests/fixtures/refusal.h"
#include "tests/fixtures/scratch_folder.h"
#include "tracker/tracker.h"

namespace hone {
namespace {

using namespace rpc;
using namespace std::chrono_literals;
using testing::HasSubstr;

void ignore(const std::string& /*text*/) {}

Grant grant_of(const Token& credential) {
  return {.name = credential.board(),
          .keys = {"key"},
          .public_key = to_hex(credential.own_keys().open),
          .issued_at = 1};
}

std::string in_version(char protocol, std::string frame) {
  frame[4] = protocol;
  return frame;
}

/// A peer that sends what the test gives it, over one connection.
class Puppet {
 public:
  Puppet(const Address& address, const Token& token, Route route = random_route())
      : dialer_(loop_, address, token, route,
                {[this](std::string_view frame) { note(std::string(frame)); },
                 [this](Dialer::Event event) {
                   note(event == Dialer::Event::connected ? "connected" : "refused");
                 }}),
        thread_([this] { loop_.run(); }) {
    EXPECT_EQ(hear(), "connected");
  }
  ~Puppet() { loop_.stop(); }

  /// Returns the next frame that comes.
  std::string say(const std::string& frame) {
    loop_.post([=, this] { dialer_.send(frame); });
    return hear();
  }
  std::string hear() {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, 60s, [&] { return heard_.size() > taken_; })) return "nothing";
    return heard_[taken_++];
  }

 private:
  void note(std::string frame) {
    const std::scoped_lock lock(mutex_);
    heard_.push_back(std::move(frame));
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> heard_;
  size_t taken_ = 0;
  EventLoop loop_;
  Dialer dialer_;
  std::jthread thread_;
};

class CredentialTest : public testing::Test {
 protected:
  CredentialTest() { owner.ask({.topic = Topic::grant, .grants = {grant_of(credential)}}); }
  ~CredentialTest() override { loop.stop(); }

  const Token token = Token::random();
  const Token credential = token.new_credential("pi");
  const std::string status = encode(first_status({.key = "key", .name = "pi"}));
  EventLoop loop;
  Tracker tracker{loop, Address::parse("127.0.0.1:0"), token, 60s, std::nullopt, ignore};
  std::jthread thread{[this] { loop.run(); }};
  Client owner{tracker.address(), token, ignore};
};

TEST_F(CredentialTest, ABoardMayNeitherSubmitNorAskAnything) {
  const Route route = random_route();
  Puppet board(tracker.address(), credential, route);
  EXPECT_TRUE(std::holds_alternative<Pulse>(decode(board.say(status))));
  std::vector<Message> messages{Job{.id = {peer_of(credential, route), 1}, .key = "key"},
                                ClientStatus{},
                                Stop{},
                                Release{},
                                Pulse{},
                                Answer{}};
  for (const Topic topic : wire::EnumValuesTopic())
    messages.emplace_back(Query{.topic = topic, .text = "pi"});
  for (const Message& message : messages)
    EXPECT_THAT(refusal_in(board.say(encode(message))), HasSubstr("pi only serves jobs"));
  const DeviceStatus listed = owner.ask({}).devices.at(0);
  EXPECT_EQ(listed.state, DeviceState::idle);
  EXPECT_EQ(listed.address, "127.0.0.1");
  EXPECT_EQ(listed.credential, "pi");
}

TEST_F(CredentialTest, RevokingEndsALiveConnectionsRightsEvenIfTheNameIsGivenAgain) {
  Puppet board(tracker.address(), credential);
  board.say(status);
  owner.ask({.topic = Topic::revoke, .text = grant_of(credential).public_key});
  EXPECT_THAT(refusal_in(board.hear()), HasSubstr("revoked"));
  owner.ask({.topic = Topic::grant, .grants = {grant_of(token.new_credential("pi"))}});
  EXPECT_THAT(refusal_in(board.say(status)), HasSubstr("revoked"));
  EXPECT_TRUE(owner.ask({}).devices.empty());
  EXPECT_REFUSED(Client(tracker.address(), credential, ignore).ask({}), "credential of pi");
}

TEST_F(CredentialTest, ABoardThatDialsWithAPeersPublicIdDoesNotTakeItsPlace) {
  const Route route = random_route();
  const Peer peer = peer_of(token, route);
  Puppet user(tracker.address(), token, route);
  Puppet board(tracker.address(), credential, Route{peer});
  board.say(status);
  const std::string job = encode(Job{.id = {peer, 1}, .key = "key"});
  std::jthread answering([&] {
    EXPECT_EQ(board.hear(), job);
    board.say(encode(Report{.job = {peer, 1}, .body = "result"}));
  });
  const Report report = std::get<Report>(decode(user.say(job)));
  EXPECT_EQ(report.body, "result");
  EXPECT_NE(report.runner, peer);
}

TEST_F(CredentialTest, ARunnerOfAnotherVersionIsListedAndToldWhatToDo) {
  Puppet runner(tracker.address(), token);
  const std::string newer = encode(first_status({.key = "key", .name = "new", .version = "9.0"}));
  const std::string told = refusal_in(runner.say(in_version(99, newer)));
  EXPECT_THAT(told, HasSubstr("install Hone " + program_version()));
  EXPECT_THAT(told, HasSubstr("or upgrade the tracker"));

  // A status of another schema, and a message that is no runner's.
  flatbuffers::FlatBufferBuilder out;
  out.Finish(wire::CreateEnvelope(out, wire::Body::RunnerStatus, wire::CreateGoodbye(out).Union()));
  const std::string older = in_version(1, status.substr(0, 8) + flat::bytes_of(out));
  EXPECT_THAT(refusal_in(runner.say(older)), testing::EndsWith("start it again"));
  EXPECT_THAT(refusal_in(runner.say(in_version(2, encode(Query{})))), HasSubstr("version 2"));

  const std::vector<DeviceStatus> devices = owner.ask({}).devices;
  ASSERT_EQ(devices.size(), 2);
  EXPECT_EQ(devices[0].device->name, "127.0.0.1");
  EXPECT_EQ(devices[0].protocol, 1);
  EXPECT_EQ(devices[1].device->name, "new");
  EXPECT_EQ(devices[1].state, DeviceState::incompatible);
  EXPECT_EQ(devices[1].advice, told);
}

TEST(Credential, HoldsNeitherTheTokenNorTheTrackersSecret) {
  const ScratchFolder folder;
  const Token token = Token::random();
  token.write_new(folder / "token");
  token.new_credential("pi").write_new(folder / "pi");
  const std::string text = read_file(folder / "pi");
  for (const std::string& secret :
       {read_file(folder / "token").substr(0, 64), to_hex(token.tracker_keys().secret),
        to_hex(token.own_keys().secret)})
    EXPECT_THAT(text, testing::Not(HasSubstr(secret)));
  EXPECT_EQ(Token::read(folder / "pi").tracker_keys().open, token.tracker_keys().open);
  write_file(folder / "pi", text.substr(0, 100));
  EXPECT_REFUSED(Token::read(folder / "pi"), "is damaged");
}

TEST(Token, GivesTheKeysThatItAlwaysHas) {
  const ScratchFolder folder;
  Token::random().write_new(folder / "token");
  write_file(folder / "token", std::string(64, '0'));
  // From Python's hashlib.blake2b(b"hone member " + b"0" * 64, digest_size=32).
  EXPECT_EQ(to_hex(Token::read(folder / "token").own_keys().secret),
            "8b92498521230d8fac1bcebd20aa7e0eda50bd08436796c36141d4b03d671ff5");
}

TEST(Grants, OutlastTheTrackerButNotItsToken) {
  const ScratchFolder folder;
  const Token token = Token::random();
  const Grant kept = grant_of(token.new_credential("kept"));
  const Grant revoked = grant_of(token.new_credential("revoked"));
  Grants grants(folder / "grants", token);
  for (const Grant& grant : {kept, revoked, kept}) grants.add(grant);
  EXPECT_REFUSED(grants.add(grant_of(token.new_credential("kept"))), "kept has a credential");
  EXPECT_REFUSED(grants.add({.name = "../up"}), "a credential's name");
  grants.revoke(revoked.public_key);
  EXPECT_TRUE(Grants(folder / "grants", token).all() == std::vector{kept});
  EXPECT_TRUE(Grants(folder / "grants", Token::random()).all().empty());
  write_file(folder / "grants" / "kept.json", "{}");
  EXPECT_REFUSED(Grants(folder / "grants", token), "kept.json is damaged");
}

}  // namespace
}  // namespace hone
