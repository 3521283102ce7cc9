// Frames from a few peers, given to a tracker's broker and to the readers of jobs and results.
#include "rpc/wire.h"

#include "rpc/jobs.h"
#include "rpc/module_jobs.h"
#include "runtime/base/error.h"
#include "tests/fuzz/parsers/parsers.h"
#include "tracker/broker.h"

namespace hone::fuzz {
namespace {

using namespace rpc;

/// Each frame follows this, and a byte that gives its sender and the seconds since the last.
constexpr std::string_view separator = "<frame>";
constexpr Peer peers = 4;

/// Attachments travel apart from their message.
auto downloaded(auto message) {
  for (Attachment& each : message.attachments)
    each.bytes = copy_bytes(std::string(std::min<uint64_t>(each.size, 4096), 1));
  return message;
}

void unpack(const Message& message, JobKind& last_kind) {
  if (const auto* job = std::get_if<Job>(&message)) {
    last_kind = job->kind;
    if (job->kind == JobKind::trials) unpack_trial_job(*job);
    if (job->kind == JobKind::modules) unpack_module_job(downloaded(*job));
  } else if (const auto* report = std::get_if<Report>(&message)) {
    if (last_kind == JobKind::trials) batch_result_of(*report, 1);
    if (last_kind == JobKind::modules) unpack_call_results(downloaded(*report));
  }
}

std::string framed(Peer from, const Message& message) {
  return std::string(separator) + static_cast<char>(from) + encode(message);
}

}  // namespace

void read_frames(std::string_view bytes) {
  Instant now{};
  Broker broker(default_lease, now,
                {.send = [](Peer, const Message& message) { encode(message); },
                 .on_finished = [](const Job&, const Report&) {},
                 .log = [](const std::string&) {}});
  JobKind last_kind = JobKind::trials;
  while (bytes.size() > separator.size()) {
    const auto mark = static_cast<uint8_t>(bytes[separator.size()]);
    bytes.remove_prefix(separator.size() + 1);
    const std::string frame(bytes.substr(0, bytes.find(separator)));
    bytes.remove_prefix(frame.size());
    const Message message = decode(frame);
    now += std::chrono::seconds(mark / peers % 8);
    broker.receive(mark % peers, message, now);
    broker.check_invariants();
    unpack(message, last_kind);
  }
}

std::vector<std::string> sample_frames() {
  const auto runner = [](const std::string& name, JobId job = {}) {
    RunnerStatus status = first_status({.key = "board", .name = name});
    status.job = job;
    return status;
  };
  const auto exchange = [&](Job job, Report report) {
    job.id = report.job = {1, 0};
    job.key = "board";
    return framed(2, runner("first")) + framed(3, runner("second")) + framed(1, job) +
           framed(1, ClientStatus{.key = "board", .open = {0}, .next = 1}) + framed(2, report);
  };
  DeviceStatus listed;
  listed.device = std::make_unique<Device>();
  const TrialTask task{.kernel = "kernel",
                       .target = host_target(),
                       .sizes = {{"n", 3}},
                       .inputs = {{.name = "x", .dtype = DType::f32, .shape = {3}}},
                       .outputs = {{.name = "y", .dtype = DType::f32, .shape = {3}}}};
  const TrialJob trials{{.task = task, .candidates = {{"schedule"}}}, {.task_name = "name"}};
  const Tensor tensor(DType::f32, {2, 3});
  const ModuleJob modules{{{attach(copy_bytes("module")), 1, {tensor}}}};
  return {exchange(pack(trials), pack(BatchResult{{{.samples = {1e-3}}}})),
          exchange(pack(modules), pack(std::vector<CallResult>{{.outputs = {tensor}}})),
          framed(2, runner("first", {1, 4})) +
              framed(1, Query{.number = 1, .topic = Topic::drain, .text = "first"}) +
              framed(1, ChunkRequest{.peer = 2}) + framed(2, Chunk{.peer = 1, .bytes = "bytes"}) +
              framed(0, Pulse{.missing = {1}}) + framed(0, Answer{.devices = {listed}}) +
              framed(0, Stop{}) + framed(2, Goodbye{})};
}

}  // namespace hone::fuzz
