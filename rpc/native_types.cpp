#include "rpc/native_types.h"

#include "jobs_generated.h"
#include "rpc/flat.h"
#include "rpc/messages.h"

namespace flatbuffers {

namespace rpc = hone::rpc;
namespace wire = hone::rpc::wire;

wire::Attachment Pack(const rpc::Attachment& attachment) {
  return {Pack(attachment.hash), attachment.size};
}
wire::Duration Pack(const rpc::Duration& duration) {
  return {static_cast<uint32_t>(duration.count())};
}
wire::ElementType Pack(hone::DType dtype) { return {static_cast<uint8_t>(dtype)}; }
wire::Hash Pack(const hone::ContentHash& hash) { return {hash.high, hash.low}; }
wire::JobId Pack(const rpc::JobId& id) { return {id.client, id.number}; }

rpc::Attachment UnPack(const wire::Attachment& attachment) {
  return {UnPack(attachment.hash()), attachment.size()};
}
rpc::Duration UnPack(const wire::Duration& duration) { return rpc::Duration(duration.ms()); }
hone::DType UnPack(const wire::ElementType& type) {
  return rpc::flat::to_enum<hone::DType::f64>(type.code());
}
hone::ContentHash UnPack(const wire::Hash& hash) { return {hash.high(), hash.low()}; }
rpc::JobId UnPack(const wire::JobId& id) { return {id.client(), id.number()}; }

}  // namespace flatbuffers
