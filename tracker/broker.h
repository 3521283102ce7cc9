#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rpc/messages.h"
#include "tracker/device_history.h"
#include "tracker/fair_queue.h"
#include "tracker/fleet_status.h"

namespace hone {

/// The tracker's state machine: it leases clients' jobs to runners. It does no I/O, and is given
/// messages and the time.
///
///     queued --> leased --> reported --> forgotten, once its client no longer lists it
///        ^---------'  when the runner falls silent, drifts, or fails where another might not
class Broker {
 public:
  struct Handlers {
    std::function<void(rpc::Peer, const rpc::Message&)> send;
    /// Is called when a job gets its final report.
    std::function<void(const rpc::Job&, const rpc::Report&)> on_finished;
    std::function<void(const std::string&)> log;
  };

  /// How many runners may fall silent with a job before it is reported as lost.
  static constexpr int most_losses = 2;
  /// How long a job that is too large for the devices present waits for a larger one to return.
  static constexpr std::chrono::minutes brief_absence{2};
  /// How many devices, present or lost, one credential may have.
  static constexpr int most_devices_of_a_board = 256;

  Broker(rpc::Duration lease, rpc::Instant now, Handlers handlers);

  /// Takes every message that `objection_to` lets through, but the queries about grants and the
  /// database.
  void receive(rpc::Peer from, rpc::Message message, rpc::Instant now, const Origin& origin = {});
  void tick(rpc::Instant now);

  /// Lists the device of a runner that speaks another protocol, and is given no jobs. One without
  /// a name is listed by its origin, until a runner joins from there.
  void note_incompatible(rpc::Device device, uint32_t protocol, const Origin& origin,
                         rpc::Instant now);
  /// Drops a credential's runners. Their jobs go to others.
  void expel(const std::string& credential, rpc::Instant now);

  /// In order of key, then of name.
  std::vector<rpc::DeviceStatus> devices() const;
  FleetStatus status() const;

  std::vector<SavedDevice> saved_devices() const;
  /// Takes over an earlier tracker's devices, as lost ones. Call it before any message.
  void restore(const std::vector<SavedDevice>& devices);

  size_t job_count() const { return jobs_.size(); }

  /// Throws `BrokenInvariant` unless leases, queues and idle runners agree with one another.
  void check_invariants() const;

 private:
  struct Runner {
    rpc::Device device;
    rpc::PoolId pool;
    Origin origin;
    rpc::Instant joined_at;
    rpc::Instant heard_at;
    std::optional<rpc::JobId> lease;
    bool is_astray = false;  ///< It holds a job that is not leased to it.
    bool paused = false;
  };
  struct Client {
    rpc::Instant heard_at;
    rpc::ClientStatus status;
  };
  struct Entry {
    rpc::Job job;
    rpc::PoolId pool;
    std::optional<rpc::Peer> runner;
    std::optional<rpc::Report> report;
    rpc::Instant leased_at;
    rpc::Instant sent_at;  ///< When the job, or later its report, last went out.
    int losses = 0;
    std::set<rpc::Peer> failed_on;
    std::optional<rpc::Report> failure;  ///< The latest.
    int64_t outgrown_bytes = 0;          ///< The largest memory that was too small for it.
    std::set<std::string> suspects;      ///< Devices to blame if it succeeds on another.
  };
  struct Pool {
    std::set<rpc::Peer> runners;
    std::set<rpc::Peer> idle;
    FairQueue queue;
  };

  // broker_runners.cpp
  void handle(rpc::Peer from, const rpc::RunnerStatus& status, const Origin& origin);
  void handle(rpc::Peer from, rpc::Report report);
  void enrol(rpc::Peer peer, const rpc::RunnerStatus& status, const Origin& origin);
  bool is_for_own_job(rpc::Peer peer, const rpc::ChunkRequest& request) const;
  void reconcile(rpc::Peer peer, const std::optional<rpc::JobId>& held);
  void judge(Entry& entry, rpc::Report report);
  void drop_runner(rpc::Peer peer, bool fell_silent);
  rpc::DeviceState state_of(const Runner& runner) const;

  // broker_devices.cpp
  std::string unique_name(const rpc::Device& device, const Origin& origin) const;
  bool has_room(const std::string& name, const Origin& origin) const;
  DeviceHistory& take_name(rpc::Peer peer, const std::string& name);
  void part_twins(rpc::Peer earlier);
  rpc::DeviceStatus status_of(const DeviceHistory& history) const;
  void answer(rpc::Peer from, const rpc::Query& query);

  // broker_jobs.cpp
  void handle(rpc::Peer from, rpc::ClientStatus status);
  void handle(rpc::Peer from, rpc::Job job);
  void drop_client(rpc::Peer peer);
  void enqueue(Entry& entry);
  void lease(Entry& entry, rpc::Peer peer);
  void end_lease(Entry& entry);
  void withdraw(Entry& entry);
  void finish(Entry& entry, rpc::Report report);
  void give_up_if_hopeless(Entry& entry);
  bool awaits_larger_device(const Entry& entry) const;
  void update_idleness(rpc::Peer peer);
  void dispatch(Pool& pool);
  bool suits(const Entry& entry, rpc::Peer peer) const;
  bool serves(const Runner& runner) const;
  bool is_stopping(const rpc::JobId& job) const;
  bool may_be_resubmitted(const rpc::JobId& job) const;

  void expire();

  rpc::Duration lease_;
  rpc::Instant started_at_;
  rpc::Instant now_;
  rpc::Instant swept_at_;
  Handlers handlers_;
  std::map<rpc::Peer, Runner> runners_;
  std::map<rpc::Peer, Client> clients_;
  std::map<rpc::JobId, Entry> jobs_;
  std::map<rpc::PoolId, Pool> pools_;
  std::map<std::string, DeviceHistory> histories_;
  decltype(FleetStatus::finished) finished_{};
};

}  // namespace hone
