#include "rpc/wire.h"

#include "messages_generated.h"
#include "rpc/flat.h"
#include "runtime/base/flat_vector.h"

namespace hone::rpc {
namespace {

using flat::Builder;
using flat::to_enum;
using flat::to_number;

constexpr std::string_view magic = "HONE";
constexpr size_t prefix_bytes = 8;

wire::JobId pack(const JobId& id) { return {id.client, id.number}; }
JobId unpack(const wire::JobId* id) { return {id->client(), id->number()}; }

wire::Hash pack(const ContentHash& hash) { return {hash.high, hash.low}; }
ContentHash unpack(const wire::Hash* hash) { return {hash->high(), hash->low()}; }

auto pack(Builder& out, const Parcel& parcel) {
  const auto attachments = flat::each(parcel.attachments, [](const Attachment& attachment) {
    return wire::Attachment(pack(attachment.hash), attachment.size);
  });
  return wire::CreateParcel(out, out.CreateString(parcel.body),
                            out.CreateVectorOfStructs(attachments));
}

Parcel unpack(const wire::Parcel* parcel) {
  const auto unpack_one = [](const wire::Attachment& attachment) {
    return Attachment{unpack(&attachment.hash()), attachment.size()};
  };
  return {parcel->body()->str(), flat::each(to_vector(parcel->attachments()), unpack_one)};
}

auto pack(Builder& out, const PoolId& pool) {
  return wire::CreatePoolId(out, out.CreateString(pool.key), out.CreateString(pool.target));
}

PoolId unpack(const wire::PoolId* pool) { return {pool->key()->str(), pool->target()->str()}; }

auto pack(Builder& out, const Device& device) {
  return wire::CreateDevice(out, pack(out, device.pool), out.CreateString(device.name),
                            out.CreateString(device.cores), out.CreateString(device.compiler),
                            device.memory_bytes, device.machine, device.most_threads,
                            device.instance);
}

Device unpack(const wire::Device* device) {
  return {unpack(device->pool()),    device->name()->str(),  device->cores()->str(),
          device->compiler()->str(), device->memory_bytes(), device->machine(),
          device->most_threads(),    device->instance()};
}

auto pack(Builder& out, const RunnerStatus& status) {
  const wire::JobId job = pack(status.job.value_or(JobId{}));
  return wire::CreateRunnerStatus(out, pack(out, status.device), status.job ? &job : nullptr,
                                  status.paused, status.drained);
}

RunnerStatus unpack(const wire::RunnerStatus* status) {
  const auto job = status->job() != nullptr ? std::optional(unpack(status->job())) : std::nullopt;
  return {unpack(status->device()), job, status->paused(), status->drained()};
}

auto pack(Builder& out, const ClientStatus& status) {
  return wire::CreateClientStatus(out, pack(out, status.pool), out.CreateString(status.compiler),
                                  out.CreateVector(status.open), status.next, status.stop_below);
}

ClientStatus unpack(const wire::ClientStatus* status) {
  std::vector<uint64_t> open = to_vector(status->open());
  std::sort(open.begin(), open.end());
  return {unpack(status->pool()), status->compiler()->str(), std::move(open), status->next(),
          status->stop_below()};
}

auto pack(Builder& out, const Pulse& pulse) {
  return wire::CreatePulse(out, static_cast<uint32_t>(pulse.lease.count()), pulse.drained,
                           out.CreateVector(pulse.missing), pulse.devices, pulse.builders);
}

Pulse unpack(const wire::Pulse* pulse) {
  return {Duration(pulse->lease_ms()), pulse->drained(), to_vector(pulse->missing()),
          pulse->devices(), pulse->builders()};
}

auto pack(Builder& out, const Job& job) {
  const wire::JobId id = pack(job.id);
  return wire::CreateJob(out, &id, to_number(job.kind), pack(out, job.pool),
                         out.CreateString(job.compiler), job.priority, job.memory_bytes,
                         pack(out, job.parcel));
}

Job unpack(const wire::Job* job) {
  return {unpack(job->id()),    to_enum<JobKind::benchmark>(job->kind()),
          unpack(job->pool()),  job->compiler()->str(),
          job->priority(),      job->memory_bytes(),
          unpack(job->parcel())};
}

auto pack(Builder& out, const Report& report) {
  const wire::JobId job = pack(report.job);
  return wire::CreateReport(out, &job, to_number(report.outcome), out.CreateString(report.problem),
                            pack(out, report.parcel), report.runner,
                            out.CreateString(report.device));
}

Report unpack(const wire::Report* report) {
  return {unpack(report->job()),    to_enum<Outcome::too_large>(report->outcome()),
          report->problem()->str(), unpack(report->parcel()),
          report->runner(),         report->device()->str()};
}

auto pack(Builder& out, const Stop& stop) {
  const wire::JobId job = pack(stop.job);
  return wire::CreateStop(out, &job);
}

Stop unpack(const wire::Stop* stop) { return {unpack(stop->job())}; }

auto pack(Builder& out, const Release& release) {
  const wire::JobId job = pack(release.job);
  return wire::CreateRelease(out, &job);
}

Release unpack(const wire::Release* release) { return {unpack(release->job())}; }

auto pack(Builder& out, const Goodbye& /*goodbye*/) { return wire::CreateGoodbye(out); }

auto pack(Builder& out, const ChunkRequest& request) {
  const wire::Hash hash = pack(request.hash);
  return wire::CreateChunkRequest(out, request.peer, &hash, request.offset);
}

ChunkRequest unpack(const wire::ChunkRequest* request) {
  return {request->peer(), unpack(request->hash()), request->offset()};
}

auto pack(Builder& out, const Chunk& chunk) {
  const wire::Hash hash = pack(chunk.hash);
  return wire::CreateChunk(out, chunk.peer, &hash, chunk.offset, out.CreateString(chunk.bytes));
}

Chunk unpack(const wire::Chunk* chunk) {
  return {chunk->peer(), unpack(chunk->hash()), chunk->offset(), chunk->bytes()->str()};
}

auto pack(Builder& out, const Query& query) {
  return wire::CreateQuery(out, query.number, to_number(query.topic), out.CreateString(query.text));
}

Query unpack(const wire::Query* query) {
  return {query->number(), to_enum<Topic::import_lines>(query->topic()), query->text()->str()};
}

auto pack(Builder& out, const Answer& answer) {
  const auto devices = flat::each(answer.devices, [&](const DeviceStatus& status) {
    return wire::CreateDeviceStatus(out, pack(out, status.device), to_number(status.state),
                                    status.jobs, status.failures, status.queued);
  });
  return wire::CreateAnswer(out, answer.number, out.CreateString(answer.problem),
                            out.CreateString(answer.text), answer.cursor,
                            out.CreateVector(devices));
}

Answer unpack(const wire::Answer* answer) {
  const auto unpack_one = [](const wire::DeviceStatus* status) {
    return DeviceStatus{unpack(status->device()), to_enum<DeviceState::lost>(status->state()),
                        status->jobs(), status->failures(), status->queued()};
  };
  return {answer->number(), answer->problem()->str(), answer->text()->str(), answer->cursor(),
          flat::each(*answer->devices(), unpack_one)};
}

Message unpack(const wire::Envelope& envelope) {
  switch (envelope.body_type()) {
    case wire::Body::RunnerStatus:
      return unpack(envelope.body_as_RunnerStatus());
    case wire::Body::ClientStatus:
      return unpack(envelope.body_as_ClientStatus());
    case wire::Body::Pulse:
      return unpack(envelope.body_as_Pulse());
    case wire::Body::Job:
      return unpack(envelope.body_as_Job());
    case wire::Body::Report:
      return unpack(envelope.body_as_Report());
    case wire::Body::Stop:
      return unpack(envelope.body_as_Stop());
    case wire::Body::Release:
      return unpack(envelope.body_as_Release());
    case wire::Body::Goodbye:
      return Goodbye{};
    case wire::Body::ChunkRequest:
      return unpack(envelope.body_as_ChunkRequest());
    case wire::Body::Chunk:
      return unpack(envelope.body_as_Chunk());
    case wire::Body::Query:
      return unpack(envelope.body_as_Query());
    case wire::Body::Answer:
      return unpack(envelope.body_as_Answer());
    default:
      throw Error("a message is of an unknown kind");
  }
}

}  // namespace

std::string encode(const Message& message) {
  Builder out;
  const auto body = std::visit([&](const auto& each) { return pack(out, each).Union(); }, message);
  const auto type = static_cast<wire::Body>(message.index() + 1);
  std::string frame(magic);
  for (int shift = 0; shift < 32; shift += 8) frame += static_cast<char>(protocol_version >> shift);
  return frame + flat::finish(out, wire::CreateEnvelope(out, type, body));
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
  return unpack(flat::verified<wire::Envelope>(aligned));
}

}  // namespace hone::rpc
