#include "rpc/wire.h"

#include "rpc/flat.h"

namespace hone::rpc {
namespace {

constexpr std::string_view magic = "HONE";
constexpr size_t prefix_bytes = 8;

template <typename Body>
constexpr wire::Body type_of = wire::BodyUnionTraits<Body>::enum_value;

static_assert(std::variant_size_v<Message> == static_cast<size_t>(wire::Body::MAX),
              "Message must list what the schema's union does");

template <typename Body>
void unpack_if_held(const wire::Envelope& envelope, Message& message) {
  if (const auto* stored = envelope.body_as<typename Body::TableType>())
    stored->UnPackTo(&message.emplace<Body>());
}

template <typename... Bodies>
void unpack(const wire::Envelope& envelope, std::variant<Bodies...>& message) {
  (unpack_if_held<Bodies>(envelope, message), ...);
}

/// A copy, which is aligned as FlatBuffers needs.
std::string buffer_of(std::string_view frame) {
  return std::string(frame.substr(std::min(prefix_bytes, frame.size())));
}

Message message_in(const std::string& buffer) {
  Message message;
  unpack(flat::verified<wire::Envelope>(buffer), message);
  return message;
}

/// Verifies only as much as it reads, so the body may be of another schema.
bool is_of_type(const std::string& buffer, wire::Body type) {
  const auto* data = reinterpret_cast<const uint8_t*>(buffer.data());
  flatbuffers::Verifier verifier(data, buffer.size());
  if (verifier.VerifyOffset(0) == 0) return false;
  const auto* envelope = flatbuffers::GetRoot<flatbuffers::Table>(data);
  constexpr auto field = wire::Envelope::VT_BODY_TYPE;
  return envelope->VerifyTableStart(verifier) &&
         envelope->VerifyField<uint8_t>(verifier, field, 1) &&
         envelope->GetField<uint8_t>(field, 0) == static_cast<uint8_t>(type);
}

}  // namespace

std::string program_version() { return HONE_VERSION; }

std::string encode(const Message& message) {
  flatbuffers::FlatBufferBuilder out;
  const auto enclose = [&]<typename Body>(const Body& body) {
    return wire::CreateEnvelope(out, type_of<Body>, Body::TableType::Pack(out, &body).Union());
  };
  out.Finish(std::visit(enclose, message));
  std::string frame(magic);
  for (int shift = 0; shift < 32; shift += 8) frame += static_cast<char>(protocol_version >> shift);
  return frame + flat::bytes_of(out);
}

std::optional<uint32_t> version_of(std::string_view frame) {
  if (frame.size() < prefix_bytes || !frame.starts_with(magic)) return std::nullopt;
  uint32_t version = 0;
  for (size_t i = prefix_bytes; i > magic.size(); --i)
    version = version << 8 | static_cast<uint8_t>(frame[i - 1]);
  return version;
}

Message decode(std::string_view frame) {
  if (version_of(frame) != protocol_version) throw Error("a message is not of this protocol");
  return message_in(buffer_of(frame));
}

std::optional<Device> introduction_in(std::string_view frame) {
  const std::string buffer = buffer_of(frame);
  if (!is_of_type(buffer, type_of<RunnerStatus>)) return std::nullopt;
  try {
    return *std::get<RunnerStatus>(message_in(buffer)).device;
  } catch (const Error&) {
    return Device{};
  }
}

std::string refusal_in(std::string_view frame) try {
  const Message message = message_in(buffer_of(frame));
  const auto* goodbye = std::get_if<Goodbye>(&message);
  return goodbye == nullptr ? "" : goodbye->reason;
} catch (const Error&) {
  return "";
}

std::string upgrade_advice(uint32_t protocol, const std::string& version) {
  const std::string theirs = version.empty() ? "its Hone" : "its Hone " + version;
  const std::string ours =
      (version == HONE_VERSION ? "the tracker's build of Hone " : "Hone ") + program_version();
  return fmt::format(
      "{} speaks protocol version {}, and the tracker version {}; install {} in its place and "
      "start it again{}",
      theirs, protocol, protocol_version, ours,
      protocol > protocol_version ? ", or upgrade the tracker and the rest of the fleet" : "");
}

}  // namespace hone::rpc
