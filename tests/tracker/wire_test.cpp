#include "rpc/wire.h"

#include <gmock/gmock.h>

#include <random>

#include "rpc/module_jobs.h"
#include "runtime/base/error.h"

namespace hone::rpc {
namespace {

/// One of each kind.
std::vector<Message> sample_messages() {
  const Attachment attachment = attach(copy_bytes("bytes"));
  RunnerStatus runner = first_status({.key = "pi5", .target = "{}", .name = "pi", .instance = 7});
  runner.job = {1, 2};
  DeviceStatus listed;
  listed.device = std::make_unique<Device>(*runner.device);
  listed.state = DeviceState::lost;
  return {runner,
          ClientStatus{.key = "pi5", .compiler = "llvm", .open = {1, 2}, .next = 3},
          Pulse{.lease = Duration(1234), .missing = {2}, .devices = 3},
          Job{.id = {1, 2}, .kind = JobKind::benchmark, .body = "b", .attachments = {attachment}},
          Report{.job = {3, 4}, .outcome = Outcome::too_large, .problem = "problem"},
          Stop{.job = {5, 6}},
          Release{.job = {7, 8}},
          Goodbye{.reason = "reason"},
          ChunkRequest{.peer = 1, .hash = attachment.hash, .offset = 2},
          Chunk{.hash = attachment.hash, .bytes = std::string(3, '\0')},
          Query{.number = 1,
                .topic = Topic::import_lines,
                .text = "text",
                .grants = {{.name = "pi", .keys = {"a", "b"}}}},
          Answer{.cursor = -1, .devices = {listed, listed}}};
}

auto refuses_as(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

/// The frame of an envelope that `encode` would never write.
std::string frame_of(flatbuffers::FlatBufferBuilder& out, wire::Body type,
                     flatbuffers::Offset<void> body) {
  out.Finish(wire::CreateEnvelope(out, type, body));
  return encode(Goodbye{}).substr(0, 8) +
         std::string(reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize());
}

TEST(Wire, EveryKindOfMessageSurvives) {
  const std::vector<Message> messages = sample_messages();
  ASSERT_EQ(messages.size(), std::variant_size_v<Message>);
  for (const Message& message : messages)
    EXPECT_TRUE(decode(encode(message)) == message) << message.index();
}

TEST(Wire, ADamagedFrameIsRefusedOrDecodesToAValidMessage) {
  const std::vector<Message> messages = sample_messages();
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string frame = encode(messages[random() % messages.size()]);
    frame[random() % frame.size()] = static_cast<char>(random());
    if (round % 4 == 0) frame.resize(random() % frame.size());
    // These two read frames of other versions, and take what is no message for none.
    ASSERT_FALSE(introduction_in(frame) && !refusal_in(frame).empty()) << "round " << round;
    Message message;
    try {
      message = decode(frame);
    } catch (const Error&) {
      ++refused;
      continue;
    }
    ASSERT_TRUE(decode(encode(message)) == message) << "round " << round;
  }
  EXPECT_GT(refused, 5000);
}

TEST(Wire, AnUnknownCodeIsRefusedAtAnyDepth) {
  Answer answer = std::get<Answer>(sample_messages().back());
  answer.devices[1].state = DeviceState{8};
  for (const Message& message :
       std::vector<Message>{answer, Job{.kind = JobKind{3}}, Report{.outcome = Outcome{8}},
                            Query{.topic = Topic{10}}})
    EXPECT_THAT([&] { decode(encode(message)); }, refuses_as("unknown code"));
}

TEST(Wire, AnEnvelopeOfNoKindOrAnUnknownOneIsRefused) {
  for (const auto& [type, problem] : {std::pair(0, "empty"), std::pair(13, "unknown code")}) {
    flatbuffers::FlatBufferBuilder out;
    const std::string frame =
        frame_of(out, static_cast<wire::Body>(type), wire::CreateGoodbye(out).Union());
    EXPECT_THAT([&] { decode(frame); }, refuses_as(std::string(problem)));
  }
}

TEST(Wire, MisalignedNumbersAreRefused) {
  flatbuffers::FlatBufferBuilder out;
  // The buffer grows downwards, so the vector's one element will lie 12 bytes from its end.
  for (const uint32_t word : {0, 0, 0}) out.PushElement(word);
  const flatbuffers::Offset<flatbuffers::Vector<uint64_t>> open(out.PushElement(uint32_t{1}));
  wire::ClientStatusBuilder status(out);
  status.add_open(open);
  status.add_next(1);
  const std::string frame = frame_of(out, wire::Body::ClientStatus, status.Finish().Union());
  EXPECT_THAT([&] { decode(frame); }, refuses_as("misaligned"));
}

TEST(Wire, ACallsResultKeepsItsOutputsAndItsProfile) {
  const Tensor output(DType::f32, {2});
  std::ranges::fill(output.elements<float>(), 1.5F);
  const TimedKernel kernel{.name = "k", .ms = 2, .calls = {{.sizes = {3}, .count = 4}}};
  const CallResult sent{.outputs = {output, output},
                        .times = {.median_ms = 5, .rounds_ms = {6}, .kernels = {kernel}}};
  const Report report = pack(std::vector{sent});
  EXPECT_EQ(report.attachments.size(), 1);
  const CallResult received = unpack_call_results(report).at(0);
  EXPECT_EQ(received.times, sent.times);
  EXPECT_EQ(received.outputs.at(1).elements<float>()[1], 1.5F);
}

}  // namespace
}  // namespace hone::rpc
