#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/base/bytes.h"
#include "runtime/base/hash.h"

/// What clients and runners say to a tracker, and it to them. Any message may be lost, late or
/// repeated: each peer keeps stating where it stands, and the tracker corrects what differs. So a
/// tracker that restarts learns everything again within a heartbeat.
namespace hone::rpc {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = std::chrono::milliseconds;

/// A peer that is silent for a lease is given up.
inline constexpr Duration default_lease{10'000};
constexpr Duration heartbeat_of(Duration lease) { return std::min(lease / 5, Duration(1000)); }

/// Drawn at random by each client and runner when it starts.
using Peer = uint64_t;

struct JobId {
  Peer client = 0;
  uint64_t number = 0;

  auto operator<=>(const JobId&) const = default;
};

/// Bytes that travel in chunks, and only to a peer that asks for them.
struct Attachment {
  ContentHash hash;
  uint64_t size = 0;
  Bytes bytes;  ///< No part of a message.
};

inline Attachment attach(Bytes bytes) { return {content_hash(bytes.view()), bytes.size, bytes}; }

/// A job's or a result's content, which the tracker does not need to understand.
struct Parcel {
  std::string body;
  std::vector<Attachment> attachments;
};

/// Devices are interchangeable if they have the same key and the same target.
struct PoolId {
  std::string key;
  std::string target;  ///< As JSON.

  auto operator<=>(const PoolId&) const = default;
};

struct Device {
  PoolId pool;
  std::string name;
  std::string cores;     ///< For people: those that it uses, and the machine's kinds.
  std::string compiler;  ///< Which one it builds with; empty if it has none.
  int64_t memory_bytes = 0;
  uint64_t machine = 0;   ///< Tells boards of one name apart, and outlasts a reboot.
  int most_threads = 0;   ///< That it can run at once, counting each hardware thread.
  uint64_t instance = 0;  ///< Tells one machine's runners apart, and outlasts their restarts.

  bool operator==(const Device&) const = default;
};

/// From a runner, at each heartbeat. The first one registers it.
struct RunnerStatus {
  Device device;
  std::optional<JobId> job;  ///< That it is fetching or running.
  bool paused = false;
  bool drained = false;  ///< As it was last told, so that a restarted tracker keeps it so.
};

/// From a client, at each heartbeat.
struct ClientStatus {
  PoolId pool;  ///< That it wants to hear about.
  std::string compiler;
  std::vector<uint64_t> open;  ///< The numbers of the jobs that it waits for, ascending.
  uint64_t next = 0;           ///< Jobs below this that are not open may be forgotten.
  uint64_t stop_below = 0;     ///< Jobs below this are to end at once, with what they have.
};

/// The tracker's reply to either status.
struct Pulse {
  Duration lease{};
  bool drained = false;
  std::vector<uint64_t> missing;  ///< Open jobs that the tracker does not have.
  int devices = 0;                ///< That serve the client's pool.
  int builders = 0;               ///< Those of them that have the client's compiler.
};

enum class JobKind : uint8_t {
  trials,
  modules,    ///< Run for their outputs.
  benchmark,  ///< Modules that are timed.
};

/// From a client to the tracker, and from there to a runner.
struct Job {
  JobId id;
  JobKind kind = JobKind::trials;
  PoolId pool;
  std::string compiler;  ///< That the runner must have; empty if any runner will do.
  int priority = 0;
  int64_t memory_bytes = 0;  ///< What it needs at least.
  Parcel parcel;
};

enum class Outcome : uint8_t {
  done,
  stopped,      ///< It ended early, as asked. The parcel may hold part of a result.
  failed,       ///< The job or the device is at fault; trying another device tells which.
  refused,      ///< A module does not suit the device, or an input the module.
  drifted,      ///< The device changed speed, so the timings were dropped. Clients never see it.
  lost,         ///< One runner after another fell silent with it.
  no_compiler,  ///< No device of the pool has the compiler that it needs.
  too_large,    ///< For the device's memory.
};

/// From a runner, until it is released; and from the tracker to the client.
struct Report {
  JobId job;
  Outcome outcome = Outcome::done;
  std::string problem;
  Parcel parcel;
  Peer runner = 0;  ///< Who has the attachments. The tracker fills this in, and `device`.
  std::string device;
};

/// To a runner: end this job early.
struct Stop {
  JobId job;
};

/// To a runner: the report has arrived.
struct Release {
  JobId job;
};

/// From a peer that is leaving.
struct Goodbye {};

// The tracker passes these two on and keeps nothing. `peer` is the receiver on the way to the
// tracker, and the sender on the way from it.

struct ChunkRequest {
  Peer peer = 0;
  ContentHash hash;
  uint64_t offset = 0;
};

struct Chunk {
  Peer peer = 0;
  ContentHash hash;
  uint64_t offset = 0;
  std::string bytes;
};

enum class Topic : uint8_t {
  devices,
  drain,   ///< The text is a device's name.
  resume,  ///< Likewise. It also ends a quarantine.
  // The rest concern the tracker's database; see tracker/sharing.h.
  fingerprints,
  measurements,
  export_part,
  import_lines,
};

/// From a client. Asking twice does no harm.
struct Query {
  uint64_t number = 0;
  Topic topic = Topic::devices;
  std::string text;
};

enum class DeviceState : uint8_t { idle, busy, paused, draining, drained, quarantined, lost };

struct DeviceStatus {
  Device device;
  DeviceState state = DeviceState::idle;
  int64_t jobs = 0;  ///< That it finished.
  int64_t failures = 0;
  int64_t queued = 0;  ///< Jobs that wait for its pool.
};

struct Answer {
  uint64_t number = 0;
  std::string problem;  ///< Empty on success.
  std::string text;
  int64_t cursor = 0;  ///< Other than 0 if there is more than `text` holds.
  std::vector<DeviceStatus> devices;
};

using Message = std::variant<RunnerStatus, ClientStatus, Pulse, Job, Report, Stop, Release, Goodbye,
                             ChunkRequest, Chunk, Query, Answer>;

}  // namespace hone::rpc
