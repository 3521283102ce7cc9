#pragma once

#include <variant>

#include "messages_generated.h"

/// The messages as plain values. flatc generates them from rpc/messages.fbs, which says what their
/// fields mean. Initialise them by name: `Stop{.job = id}`.
namespace hone::rpc {

using wire::DeviceState;
using wire::JobKind;
using wire::Outcome;
using wire::Topic;

using Device = wire::DeviceT;
using DeviceStatus = wire::DeviceStatusT;
using Grant = wire::GrantT;

using Answer = wire::AnswerT;
using Chunk = wire::ChunkT;
using ChunkRequest = wire::ChunkRequestT;
using ClientStatus = wire::ClientStatusT;
using Goodbye = wire::GoodbyeT;
using Job = wire::JobT;
using Pulse = wire::PulseT;
using Query = wire::QueryT;
using Release = wire::ReleaseT;
using Report = wire::ReportT;
using RunnerStatus = wire::RunnerStatusT;
using Stop = wire::StopT;

using Message = std::variant<RunnerStatus, ClientStatus, Pulse, Job, Report, Stop, Release, Goodbye,
                             ChunkRequest, Chunk, Query, Answer>;

/// The status of a runner that has just started.
inline RunnerStatus first_status(Device device) {
  RunnerStatus status;
  status.device = std::make_unique<Device>(std::move(device));
  return status;
}

}  // namespace hone::rpc
