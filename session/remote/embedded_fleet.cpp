#include "session/remote/embedded_fleet.h"

#include "runners/trial_jobs.h"
#include "runtime/target/json.h"

namespace hone {
namespace {

// Client, tracker and runner live and die together, so silence means only a busy machine.
constexpr std::chrono::hours lease{24};

}  // namespace

EmbeddedFleet::EmbeddedFleet(const rpc::Device& device, TrialBuilder builder)
    : trials_(std::move(builder), usable_memory(), sandbox_for(parse_target(device.target))),
      tracker_(loop_, rpc::Address::local(), token_, lease, std::nullopt,
               [](const std::string&) {}),
      runner_(loop_, tracker_.address(), token_, {device},
              [this](const rpc::Job& job, const std::stop_token& stop) {
                return run_trial_job(trials_, job, stop);
              }),
      thread_([this] { loop_.run(); }) {}

EmbeddedFleet::~EmbeddedFleet() {
  loop_.stop();
  thread_.join();
}

}  // namespace hone
