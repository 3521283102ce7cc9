#include "rpc/link.h"

#include <utility>

#include "rpc/wire.h"
#include "runtime/base/error.h"

namespace hone::rpc {
namespace {

// A tracker that dies in mid-handshake looks like a refusal, but not three times running.
constexpr int conclusive_refusals = 3;

}  // namespace

Link::Link(EventLoop& loop, Address address, Token token, Handlers handlers)
    : loop_(&loop),
      address_(std::move(address)),
      token_(std::move(token)),
      handlers_(std::move(handlers)) {
  dial(heard_at_);
}

void Link::send(const Message& message) { dialer_->send(encode(message)); }

void Link::tick(Instant now) {
  const auto gap = now - std::exchange(ticked_at_, now);
  if (gap > std::chrono::seconds(1)) heard_at_ = std::min(now, heard_at_ + gap);

  if (silence(now) > (has_connected_ ? lease_ : Duration(7000)) && !std::exchange(is_lost_, true)) {
    handlers_.notify(absence() + "; still trying");
  }
  // ZeroMQ does not dial again by itself after some kinds of refusal.
  const Duration patience = probe_ ? Duration(2000) : lease_;
  if (now - std::max(heard_at_, dialled_at_) > patience) dial(now);
}

std::string Link::absence() const {
  if (refusals_ >= conclusive_refusals && !token_.board().empty()) {
    return fmt::format(
        "{} refused the credential of {}: it was revoked, or that is not its tracker; make another "
        "with `hone credential add`",
        address_.text, token_.board());
  }
  if (refusals_ >= conclusive_refusals) {
    return fmt::format(
        "{} refused the handshake: the token here is not the tracker's, or that is no Hone tracker",
        address_.text);
  }
  if (has_connected_) return fmt::format("the tracker at {} has stopped answering", address_.text);
  return fmt::format(
      "cannot reach a tracker at {}: check that `hone tracker` runs there, and that its --listen "
      "lets this machine in",
      address_.text);
}

void Link::dial(Instant now) {
  dialled_at_ = now;
  dialer_.emplace(*loop_, address_, token_, route_,
                  Dialer::Handlers{[this](std::string_view frame) { receive(frame); },
                                   [this](Dialer::Event event) { handle(event); }});
}

void Link::receive(std::string_view frame) {
  const std::optional<uint32_t> version = version_of(frame);
  const auto turned_away = [&](const std::string& reason) {
    return InputError("the tracker at {} turns this program away: {}", address_.text, reason);
  };
  if (version && *version != protocol_version) {
    if (const std::string reason = refusal_in(frame); !reason.empty()) throw turned_away(reason);
    throw InputError(
        "the tracker at {} speaks protocol version {}, and this program version {}; {}",
        address_.text, *version, protocol_version,
        *version < protocol_version
            ? fmt::format("upgrade the tracker to Hone {}, or install its Hone here",
                          program_version())
            : "install the tracker's Hone here");
  }
  Message message = decode(frame);
  if (const auto* goodbye = std::get_if<Goodbye>(&message)) throw turned_away(goodbye->reason);
  heard_at_ = Clock::now();
  has_connected_ = true;
  if (std::exchange(is_lost_, false))
    handlers_.notify(fmt::format("reached the tracker at {}", address_.text));
  if (const auto* pulse = std::get_if<Pulse>(&message)) lease_ = pulse->lease;
  handlers_.on_message(std::move(message));
}

void Link::handle(Dialer::Event event) {
  const bool was_greeted = std::exchange(was_greeted_, false);
  if (event == Dialer::Event::connected) {
    refusals_ = 0;
    probe_.reset();
    return handlers_.on_connect();
  }
  // ZeroMQ reports a wrong token just as it does a tunnel whose far end is not listening yet.
  refusals_ = was_greeted ? refusals_ + 1 : 0;
  if (event == Dialer::Event::denied) refusals_ = conclusive_refusals;
  if (refusals_ >= conclusive_refusals && !has_connected_) throw InputError("{}", absence());
  probe_.emplace(*loop_, address_, [this] { was_greeted_ = true; });
}

}  // namespace hone::rpc
