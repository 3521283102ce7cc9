#include "session/remote/fleet.h"

#include <climits>
#include <limits>
#include <map>

#include "compiler/backends/compile_kernel.h"
#include "runners/base/this_device.h"
#include "runners/device_target.h"
#include "runners/trial/cold_memory.h"
#include "runners/trial/module_cache.h"
#include "runtime/base/error.h"
#include "runtime/target/json.h"
#include "session/remote/device_fit.h"
#include "session/remote/embedded_fleet.h"
#include "session/remote/pools.h"

namespace hone {
namespace {

/// Inputs; constants again, as the candidate and the incumbent pack them; outputs twice, for the
/// candidate and the reference; and the ring of cold weights.
int64_t memory_for(const TrialTask& task) {
  const auto bytes_of = [](const std::vector<TrialTensor>& tensors) {
    int64_t total = 0;
    for (const TrialTensor& tensor : tensors) {
      int64_t bytes = byte_size(tensor.dtype);
      for (const int64_t extent : tensor.shape) bytes *= extent;
      total += tensor.is_constant ? 3 * bytes : bytes;
    }
    return total;
  };
  return bytes_of(task.inputs) + 2 * bytes_of(task.outputs) +
         (task.cold_constants ? ColdMemory::bytes_for(task.target) : 0);
}

}  // namespace

class Fleet::State {
 public:
  State(FleetRequest request, const TrialBuilder& builder, const std::stop_token& stop,
        std::optional<rpc::Duration> patience)
      : request_(std::move(request)),
        patience_(std::max<rpc::Duration>(patience.value_or(usual_patience), usual_patience)),
        stop_(stop),
        modules_(builder) {
    if (request_.key.empty()) {
      pinned_.emplace(request_.threads);
      most_threads_ = most_threads();
      pool_ = {"local", to_json(choose_target(request_.device))};
      embedded_.emplace(rpc::Device{.key = pool_.key,
                                    .target = pool_.target,
                                    .name = host_name(),
                                    .compiler = compiler_identity(),
                                    .memory_bytes = std::numeric_limits<int64_t>::max(),
                                    .most_threads = *most_threads_},
                        builder);
      client_ = std::make_unique<rpc::Client>(embedded_->address(), embedded_->token(), nullptr);
      // Catching up is bounded by the time limit, which must not hide an absent tracker.
      if (!request_.tracker.empty()) ask_for_devices(*connect(request_), stop);
    } else {
      client_ = connect(request_);
      if (patience) await_runners(*client_, request_, *patience, stop);
      pool_ = find_pool(*client_, request_, stop);
    }
    target_ = parse_target(pool_.target);
    client_->watch(pool_, compiler_identity());
    // The answer comes after the first pulse.
    for (const rpc::DeviceStatus& status : ask_for_devices(*client_, stop)) {
      if (rpc::pool_of(*status.device) != pool_ || status.state > rpc::DeviceState::paused)
        continue;
      most_threads_ = std::min(most_threads_.value_or(INT_MAX), status.device->most_threads);
    }
  }

  const Target& target() const { return target_; }
  Target target_to_time() const {
    return hone::target_to_time({.target = pool_.target, .most_threads = most_threads_.value_or(0)},
                                request_);
  }
  int devices() const { return std::max(1, pulse().devices); }

  uint64_t submit(rpc::TrialJob job) {
    const uint64_t number = next_order_++;
    job.labels.generator = generator_version;
    Order& order = orders_[number];
    order.finished = {.number = number, .task = stored_task(job)};
    order.finished.result.measurements.resize(job.batch.candidates.size(),
                                              {.failure = Failure::interrupted});
    Part whole{number, std::move(job)};
    for (size_t i = 0; i < whole.job.batch.candidates.size(); ++i) whole.positions.push_back(i);
    // A user's code is built where its files and its compiler are.
    const bool is_foreign = whole.job.batch.task.is_foreign && !embedded_;
    send(std::move(whole), is_foreign || pulse().builders < pulse().devices);
    return number;
  }

  std::optional<FinishedOrder> wait(std::chrono::milliseconds timeout) {
    const rpc::Instant deadline = rpc::Clock::now() + timeout;
    while (true) {
      const auto is_done = [](const auto& order) { return order.second.parts_out == 0; };
      if (const auto done = std::find_if(orders_.begin(), orders_.end(), is_done);
          done != orders_.end()) {
        return std::move(orders_.extract(done).mapped().finished);
      }
      const auto report =
          client_->wait(std::chrono::ceil<rpc::Duration>(deadline - rpc::Clock::now()));
      watch_devices();
      if (!report) return std::nullopt;
      take(*report);
    }
  }

  void stop_orders() {
    stop_below_ = next_order_;
    client_->stop_jobs();
  }

 private:
  /// Some of an order's candidates, as one job.
  struct Part {
    uint64_t order = 0;
    rpc::TrialJob job;
    std::vector<size_t> positions;  ///< Of its candidates among the order's.
  };
  struct Order {
    FinishedOrder finished;
    int parts_out = 0;
  };

  rpc::Pulse pulse() const { return client_->pulse().value_or(rpc::Pulse{}); }

  void send(Part part, bool with_modules) {
    if (part.order < stop_below_ || (with_modules && !add_modules(part))) return;
    rpc::Job job = rpc::pack(part.job);
    if (part.job.batch.plain.module.empty()) job.compiler = compiler_identity();
    job.priority = request_.priority;
    job.memory_bytes = memory_for(part.job.batch.task);
    const uint64_t number = client_->submit(pool_, std::move(job));
    ++orders_.at(part.order).parts_out;
    parts_.emplace(number, std::move(part));
  }

  /// Settles the candidates that do not build. Returns whether any is left to send.
  bool add_modules(Part& part) {
    TrialBatch& batch = part.job.batch;
    std::vector<const TrialCode*> codes{&batch.plain, &batch.incumbent};
    for (const TrialCode& candidate : batch.candidates) codes.push_back(&candidate);
    const std::string key = task_key(stored_task(part.job));
    std::vector<BuiltModule> built = modules_.build(content_hash(key), batch.task, codes, stop_);

    if (built[0].failure == Failure::interrupted || built[1].failure == Failure::interrupted)
      return false;
    if (built[0].failure != Failure::none) {
      settle(part,
             {.problem = fmt::format("{} failed: {}", reference_name(batch.task), built[0].detail)},
             host_name());
      return false;
    }
    if (built[1].failure != Failure::none) {
      settle(part,
             {.problem = "the incumbent failed: " + built[1].detail, .incumbent_failed = true},
             host_name());
      return false;
    }
    batch.plain.module = std::move(built[0].bytes);
    batch.incumbent.module = std::move(built[1].bytes);
    for (size_t i = batch.candidates.size(); i-- > 0;) {
      BuiltModule& module = built[i + 2];
      batch.candidates[i].module = std::move(module.bytes);
      if (module.failure == Failure::none) continue;
      settle(single(part, i), {{{module.failure, module.detail}}}, host_name());
      batch.candidates.erase(batch.candidates.begin() + static_cast<ptrdiff_t>(i));
      part.positions.erase(part.positions.begin() + static_cast<ptrdiff_t>(i));
    }
    return !batch.candidates.empty();
  }

  static Part single(Part part, size_t candidate) {
    part.job.batch.candidates = {part.job.batch.candidates[candidate]};
    part.positions = {part.positions[candidate]};
    return part;
  }

  void take(const rpc::Report& report) {
    Part part = std::move(parts_.extract(report.job.number).mapped());
    --orders_.at(part.order).parts_out;
    const size_t count = part.positions.size();
    if (report.outcome == rpc::Outcome::no_compiler) return send(std::move(part), true);
    if (report.outcome == rpc::Outcome::lost && count > 1) {
      // Apart, the trial that kills runners can be told from the others.
      for (size_t i = 0; i < count; ++i) send(single(part, i), false);
      return;
    }
    settle(part, rpc::batch_result_of(report, count), report.device);
  }

  void settle(const Part& part, const BatchResult& result, const std::string& device) {
    Order& order = orders_.at(part.order);
    FinishedOrder& finished = order.finished;
    if (!result.problem.empty()) {
      // What other parts have measured stands, and this one's trials stay interrupted.
      if (finished.trials.empty() && order.parts_out == 0) finished.result = result;
      return;
    }
    for (size_t i = 0; i < part.positions.size(); ++i)
      finished.result.measurements.at(part.positions[i]) = result.measurements[i];
    for (StoredTrial& trial : stored_trials(part.job, result, device))
      finished.trials.push_back(std::move(trial));
  }

  void watch_devices() {
    if (embedded_ || pulse().devices > 0) return deserted_at_.reset();
    if (!deserted_at_) {
      deserted_at_ = rpc::Clock::now();
      if (request_.notify)
        request_.notify(fmt::format("no device serves the pool {}; waiting for one", pool_.key));
    } else if (rpc::Clock::now() - *deserted_at_ > patience_) {
      throw Error("no device has served the pool {} for {} minutes", pool_.key,
                  std::chrono::round<std::chrono::minutes>(patience_).count());
    }
  }

  FleetRequest request_;
  rpc::Duration patience_;  ///< With a pool that has lost all its devices.
  std::stop_token stop_;
  ModuleCache modules_;
  std::optional<OnFastestCores> pinned_;
  std::optional<EmbeddedFleet> embedded_;
  std::unique_ptr<rpc::Client> client_;
  rpc::PoolId pool_;
  Target target_;
  std::optional<int> most_threads_;  ///< Of the least device.
  std::map<uint64_t, Order> orders_;
  std::map<uint64_t, Part> parts_;  ///< By the number of the job.
  uint64_t next_order_ = 1;
  uint64_t stop_below_ = 0;
  std::optional<rpc::Instant> deserted_at_;
};

Fleet::Fleet(const FleetRequest& request, const TrialBuilder& builder, const std::stop_token& stop,
             std::optional<std::chrono::milliseconds> patience)
    : state_(std::make_unique<State>(request, builder, stop, patience)) {}
Fleet::~Fleet() = default;

const Target& Fleet::target() const { return state_->target(); }
Target Fleet::target_to_time() const { return state_->target_to_time(); }
int Fleet::devices() const { return state_->devices(); }
uint64_t Fleet::submit(rpc::TrialJob order) { return state_->submit(std::move(order)); }
std::optional<FinishedOrder> Fleet::wait(std::chrono::milliseconds timeout) {
  return state_->wait(timeout);
}
void Fleet::stop_orders() { state_->stop_orders(); }

}  // namespace hone
