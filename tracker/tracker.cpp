#include "tracker/tracker.h"

#include <utility>

#include "rpc/wire.h"
#include "runtime/base/error.h"

namespace hone {

using namespace rpc;

Tracker::Tracker(EventLoop& loop, const Address& address, const Token& token, Duration lease,
                 std::optional<Database> database, Notify log)
    : loop_(&loop),
      log_(std::move(log)),
      listener_(loop, address, token,
                {.on_frame = [this](Peer from, std::string_view frame) { receive(from, frame); },
                 .on_refusal =
                     [this] {
                       complain("a peer failed the handshake: it lacks the token, or hung up");
                     }}),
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

void Tracker::save_devices() {
  saved_at_ = Clock::now();
  if (!archive_) return;
  std::vector<SavedDevice> devices = broker_.saved_devices();
  if (std::exchange(saved_devices_, devices) != devices) archive_->save(std::move(devices));
}

void Tracker::receive(Peer from, std::string_view frame) {
  Message message;
  try {
    message = decode(frame);
  } catch (const Error& error) {
    const std::optional<uint32_t> version = version_of(frame);
    if (!version || *version == protocol_version)
      return complain(fmt::format("dropped a message: {}", error.what()));
    complain(fmt::format("a peer speaks protocol version {}, and this tracker version {}", *version,
                         protocol_version));
    return send(from, Goodbye{});  // Any frame shows the peer our version.
  }
  auto* query = std::get_if<Query>(&message);
  if (query != nullptr && query->topic >= Topic::fingerprints)
    return consult_archive(from, std::move(*query));
  is_taking_order_ = query != nullptr && query->topic != Topic::devices;
  broker_.receive(from, std::move(message), Clock::now());
}

void Tracker::pass_on(Peer to, const Message& message) {
  if (!archive_ || !std::holds_alternative<Answer>(message)) return send(to, message);
  save_devices();
  if (!is_taking_order_) return send(to, message);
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
