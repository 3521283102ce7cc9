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

}  // namespace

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
  const std::string aligned(frame.substr(prefix_bytes));
  Message message;
  unpack(flat::verified<wire::Envelope>(aligned), message);
  return message;
}

}  // namespace hone::rpc
