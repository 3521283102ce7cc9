#pragma once

#include "rpc/attachment.h"
#include "rpc/clock.h"
#include "rpc/ids.h"
#include "runtime/base/dtype.h"

namespace hone::rpc::wire {
struct Attachment;
struct Duration;
struct ElementType;
struct Hash;
struct JobId;
}  // namespace hone::rpc::wire

/// The generated code calls these, by these names, for the structs that the schemas give a
/// `native_type`.
namespace flatbuffers {

hone::rpc::wire::Attachment Pack(const hone::rpc::Attachment& attachment);
hone::rpc::wire::Duration Pack(const hone::rpc::Duration& duration);
hone::rpc::wire::ElementType Pack(hone::DType dtype);
hone::rpc::wire::Hash Pack(const hone::ContentHash& hash);
hone::rpc::wire::JobId Pack(const hone::rpc::JobId& id);

hone::rpc::Attachment UnPack(const hone::rpc::wire::Attachment& attachment);
hone::rpc::Duration UnPack(const hone::rpc::wire::Duration& duration);
hone::DType UnPack(const hone::rpc::wire::ElementType& type);  ///< Throws `Error`.
hone::ContentHash UnPack(const hone::rpc::wire::Hash& hash);
hone::rpc::JobId UnPack(const hone::rpc::wire::JobId& id);

}  // namespace flatbuffers
