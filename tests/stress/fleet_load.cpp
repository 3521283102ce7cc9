// Simulated runners for scripts/fleet_load.py.
//
//   fleet_load flood TRACKER RUNNERS SECONDS   jobs that take no time; prints jobs a second
//   fleet_load sleep TRACKER RUNNERS SECONDS   serves the key "load", sleeping for each trial
//   fleet_load newer TRACKER                   speaks once as a runner of a later protocol
#include <sys/resource.h>

#include <deque>
#include <thread>

#include "rpc/jobs.h"
#include "rpc/wire.h"
#include "runners/runner.h"
#include "runtime/base/error.h"
#include "runtime/target/json.h"
#include "session/remote/pools.h"

namespace hone {
namespace {

using namespace rpc;
using namespace std::chrono_literals;

Report sleep_through(const Job& job, const std::stop_token& stop) {
  BatchResult result;
  const TrialBatch batch = unpack_trial_job(job).batch;
  for (const TrialCode& code : batch.candidates) {
    if (!stop.stop_requested()) std::this_thread::sleep_for(100ms);
    const bool is_incumbent = code.schedule == batch.incumbent.schedule;
    const double ratio =
        is_incumbent ? batch.incumbent_ratio
                     : 0.5 + static_cast<double>(content_hash(code.schedule).low % 1000) / 200;
    result.measurements.push_back(
        {.failure = stop.stop_requested() ? Failure::interrupted : Failure::none,
         .samples = std::vector(3, ratio / 100),
         .ratio = ratio,
         .confirmed = batch.confirm || is_incumbent});
  }
  return pack(result);
}

Report answer_at_once(const Job& /*job*/, const std::stop_token& /*stop*/) {
  return {.body = std::string(1024, 'r')};
}

void flood(Client& client, const PoolId& pool, size_t runners, Duration time) {
  for (int tries = 0; client.ask({}).devices.size() < runners; ++tries) {
    if (tries == 300) throw Error("the runners did not all register");
    std::this_thread::sleep_for(100ms);
  }
  const Job job{.kind = JobKind::modules, .body = std::string(2048, 'j')};
  for (size_t i = 0; i < 2 * runners; ++i) client.submit(pool, job);
  int64_t done = 0;
  for (const Instant end = Clock::now() + time; Clock::now() < end;) {
    const std::optional<Report> report = client.wait(100ms);
    if (!report) continue;
    if (report->outcome == Outcome::done) ++done;
    client.submit(pool, job);
  }
  for (const DeviceStatus& status : client.ask({}).devices) {
    if (status.state > DeviceState::busy || status.jobs == 0 || status.failures > 0)
      throw Error("{} was lost or left idle", status.device->name);
  }
  fmt::print("{}\n", 1000 * done / time.count());
}

void run(bool floods, const Address& address, size_t count, Duration time) {
  const Token token = Token::read(token_path({}));
  const PoolId pool{"load", to_json(host_target())};
  EventLoop loop;
  std::deque<Runner> runners;
  while (runners.size() < count) {
    // They claim the tuner's compiler, so that it builds nothing for them.
    const Device device{.key = pool.key,
                        .target = pool.target,
                        .name = fmt::format("sim{}", runners.size()),
                        .compiler = compiler_identity(),
                        .memory_bytes = int64_t{1} << 40,
                        .version = program_version()};
    runners.emplace_back(loop, address, token, RunnerOptions{device},
                         floods ? answer_at_once : sleep_through);
  }
  const std::jthread thread([&](const std::stop_token& stop) { loop.run_until(stop); });
  if (!floods) return std::this_thread::sleep_for(time);
  Client client(address, token, nullptr);
  flood(client, pool, count, time);
}

/// Prints what the tracker tells it.
void speak_as_newer(const Address& address) {
  std::string frame = encode(first_status(
      {.key = "load", .target = to_json(host_target()), .name = "newer", .version = "9.0.0"}));
  frame[4] = 99;
  EventLoop loop;
  std::optional<Dialer> dialer;
  const auto print_reason = [&](std::string_view reply) {
    fmt::print("{}\n", refusal_in(reply));
    loop.stop();
  };
  dialer.emplace(loop, address, Token::read(token_path({})), random_route(),
                 Dialer::Handlers{print_reason, [&](Dialer::Event) { dialer->send(frame); }});
  loop.run();
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const hone::rpc::Address address = hone::rpc::Address::parse(arguments.at(2));
  rlimit files{};  // Each runner takes four descriptors.
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  if (arguments.at(1) == "newer") {
    hone::speak_as_newer(address);
  } else {
    hone::run(arguments.at(1) == "flood", address, std::stoul(arguments.at(3)),
              std::chrono::seconds(std::stoi(arguments.at(4))));
  }
}
