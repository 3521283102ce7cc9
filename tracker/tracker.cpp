#include "tracker/tracker.h"

#include <utility>

#include "rpc/wire.h"
#include "runtime/base/error.h"
#include "tracker/admission.h"

namespace hone {

using namespace rpc;

Tracker::Tracker(EventLoop& loop, const Address& address, const Token& token, Duration lease,
                 std::optional<Database> database, Notify log, Grants grants)
    : loop_(&loop),
      log_(std::move(log)),
      grants_(std::move(grants)),
      listener_(
          loop, address, token,
          {.on_frame = [this](const Caller& from, std::string_view frame) { receive(from, frame); },
           .on_refusal =
               [this] {
                 ++refusals_;
                 complain(
                     "a peer failed the handshake: it lacks the token or a credential, or hung up");
               },
           .admits = [this](std::string_view key) { return grants_.find(key) != nullptr; }}),
      broker_(lease, Clock::now(),
              {.send = [this](Peer to, const Message& message) { pass_on(to, message); },
               .on_finished =
                   [this](const Job& job, const Report& report) {
                     if (archive_ && job.kind == JobKind::trials) archive_->file(job, report);
                   },
               .log = log_}) {
  if (database) {
    saved_devices_ = parse_devices(database->tracker_state().value_or("[]"));
    broker_.restore(saved_devices_);
    archive_.emplace(std::move(*database), log_);
  }
  loop.on_tick([this] {
    broker_.tick(Clock::now());
    if (Clock::now() - saved_at_ > std::chrono::seconds(1)) save_devices();
  });
}

Tracker::~Tracker() { save_devices(); }

FleetStatus Tracker::status() const {
  FleetStatus status = broker_.status();
  status.refusals = refusals_;
  return status;
}

void Tracker::save_devices() {
  saved_at_ = Clock::now();
  if (!archive_) return;
  std::vector<SavedDevice> devices = broker_.saved_devices();
  if (std::exchange(saved_devices_, devices) != devices) archive_->save(std::move(devices));
}

void Tracker::receive(const Caller& caller, std::string_view frame) {
  const Peer from = caller.peer;
  Origin origin{std::string(caller.address)};
  const Grant* grant = grants_.find(caller.public_key);
  if (grant != nullptr) {
    origin.credential = grant->name;
  } else if (!caller.public_key.empty()) {
    return turn_away(from, origin, std::string(revoked_reason));
  }
  if (version_of(frame).value_or(protocol_version) != protocol_version)
    return meet_other_version(from, frame, origin, grant);

  Message message;
  try {
    message = decode(frame);
  } catch (const Error& error) {
    return complain(fmt::format("dropped a message from {}: {}", origin.address, error.what()));
  }
  if (const auto objection = objection_to(message, grant))
    return turn_away(from, origin, *objection);
  auto* query = std::get_if<Query>(&message);
  if (query != nullptr && query->topic >= Topic::fingerprints)
    return consult_archive(from, std::move(*query));
  if (query != nullptr && query->topic >= Topic::grants) return consult_grants(from, *query);
  is_taking_order_ = query != nullptr && query->topic != Topic::devices;
  broker_.receive(from, std::move(message), Clock::now(), origin);
}

void Tracker::meet_other_version(Peer from, std::string_view frame, const Origin& origin,
                                 const Grant* grant) {
  const uint32_t protocol = version_of(frame).value();
  std::optional<Device> device = introduction_in(frame);
  if (!device) return turn_away(from, origin, upgrade_advice(protocol, ""));
  if (objection_to(*device, grant)) device = Device{};
  ++refusals_;
  broker_.note_incompatible(*device, protocol, origin, Clock::now());
  send(from, Goodbye{.reason = upgrade_advice(protocol, device->version)});
}

void Tracker::turn_away(Peer peer, const Origin& origin, const std::string& reason) {
  ++refusals_;
  complain(fmt::format("turned away a program at {}: {}", origin.address, reason));
  send(peer, Goodbye{.reason = reason});
}

void Tracker::consult_grants(Peer from, const Query& query) {
  Answer answer{.number = query.number};
  try {
    if (query.topic == Topic::grant) {
      for (const Grant& grant : query.grants) {
        grants_.add(grant);
        log_(fmt::format("{} is given a credential", grant.name));
      }
    } else if (const Grant* grant = grants_.find(query.text);
               grant && query.topic == Topic::revoke) {
      log_(fmt::format("the credential of {} is revoked", grant->name));
      broker_.expel(grant->name, Clock::now());
      grants_.revoke(query.text);
    }
    answer.grants = grants_.all();
  } catch (const Error& error) {
    answer.problem = error.what();
  }
  send(from, answer);
}

void Tracker::pass_on(Peer to, const Message& message) {
  if (!archive_ || !is_taking_order_ || !std::holds_alternative<Answer>(message))
    return send(to, message);
  save_devices();
  // Whoever is told that a device is drained may kill the tracker at once.
  archive_->after([=, this] { loop_->post([=, this] { send(to, message); }); });
}

void Tracker::consult_archive(Peer from, Query query) {
  if (!archive_)
    return send(from, Answer{.number = query.number, .problem = "it keeps no database"});
  archive_->answer(std::move(query), [this, from](Answer answer) {
    loop_->post([this, from, answer = std::move(answer)] { send(from, answer); });
  });
}

void Tracker::send(Peer to, const Message& message) { listener_.send(to, encode(message)); }

void Tracker::complain(const std::string& text) {
  const Instant now = Clock::now();
  if (complained_at_ && now - *complained_at_ < std::chrono::minutes(1)) return;
  complained_at_ = now;
  log_(text);
}

}  // namespace hone
