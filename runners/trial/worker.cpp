#include "runners/trial/worker.h"

#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "rpc/jobs.h"
#include "runtime/base/out_of_memory.h"
#include "runtime/devices/table.h"
#include "runtime/devices/traits.h"

namespace hone {
namespace {

enum class Request : uint8_t { select, carry_out };

/// A worker that was spawned does not know which device of an API its runner has chosen.
void write_task(Channel& channel, const TrialTask& task) {
  const std::string device = device_for(task.target);
  channel.write(rpc::serialise(task),
                gpu::is_device_name(device) ? gpu::chosen_device(device) : std::string());
}

TrialTask read_task(Channel& channel) {
  std::string task;
  std::string device;
  channel.read(task, device);
  if (!device.empty()) gpu::choose_device(device);
  return rpc::parse_trial_task(task);
}

void answer_select(Channel& parent, Workbench& workbench) {
  ContentHash key;
  parent.read(key);
  const TrialTask task = read_task(parent);
  Holdings holdings;
  std::string problem;
  try {
    holdings = workbench.select(key, task);
  } catch (const std::exception& error) {
    problem = error.what();
  }
  parent.write(holdings, problem);
}

void answer_order(Channel& parent, Workbench& workbench) {
  Order order;
  std::string module;
  parent.read(order, module);
  Measurement result;
  try {
    result = workbench.carry_out(order, module);
  } catch (const OutOfMemory& error) {
    result = {.failure = Failure::out_of_memory, .detail = error.what()};
  } catch (const std::bad_alloc&) {
    result = {.failure = Failure::out_of_memory, .detail = "out of memory"};
  } catch (const gpu::CodeRejected& error) {
    result = {.failure = Failure::build_error, .detail = error.what()};
  } catch (const std::exception& error) {
    result = {.failure = Failure::crash, .detail = error.what()};
  }
  parent.write(result.failure, result.detail, result.samples, result.ratio, result.confirmed);
}

/// It may not share this process's memory, so it is told its settings.
void worker_main(Channel& parent) {
  int64_t memory_bytes = 0;
  Sandbox sandbox{};
  parent.read(memory_bytes, sandbox);
  enter_sandbox(memory_bytes, sandbox);
  for (Workbench workbench(memory_bytes);;) {
    Request request{};
    parent.read(request);
    (request == Request::select ? answer_select : answer_order)(parent, workbench);
  }
}

std::filesystem::path& worker_program() {
  static std::filesystem::path program;
  return program;
}

}  // namespace

void start_workers_from(std::filesystem::path program) { worker_program() = std::move(program); }

bool spawns_workers() { return !worker_program().empty(); }

void serve_workers() { ForkServer::serve_parent(worker_main); }

Worker::Worker(int64_t memory_bytes, Sandbox sandbox)
    : memory_bytes_(memory_bytes),
      sandbox_(sandbox),
      server_(spawns_workers() ? ForkServer(worker_program()) : ForkServer(worker_main)) {}

Holdings Worker::select(const ContentHash& key, const TrialTask& task,
                        const std::stop_token& stop) {
  const bool is_fresh = channel_ == nullptr;
  if (is_fresh) channel_ = server_.start_worker();
  Holdings holdings;
  std::string problem;
  try {
    channel_->stop_on(stop);
    if (is_fresh) channel_->write(memory_bytes_, sandbox_);
    channel_->write(Request::select, key);
    write_task(*channel_, task);
    channel_->read(holdings, problem);
    if (problem.empty()) return holdings;
    end(stop);
  } catch (const ChannelClosed&) {
    problem = end(stop).detail;
  }
  if (!is_fresh && !stop.stop_requested()) return select(key, task, stop);
  throw Error("cannot make its inputs: {}", problem);
}

Measurement Worker::carry_out(const Order& order, const std::string& module,
                              const std::stop_token& stop) {
  HONE_CHECK(channel_ != nullptr);
  Measurement result;
  try {
    channel_->write(Request::carry_out, order, module);
    channel_->read(result.failure, result.detail, result.samples, result.ratio, result.confirmed);
  } catch (const ChannelClosed&) {
    return end(stop);
  }
  if (result.failure != Failure::none) end(stop);
  return result;
}

Measurement Worker::end(const std::stop_token& stop) {
  const int status = server_.end_worker();
  channel_.reset();
  if (stop.stop_requested()) return {.failure = Failure::interrupted};
  if (!WIFSIGNALED(status)) {
    return {.failure = Failure::crash,
            .detail = fmt::format("the worker exited with status {}", WEXITSTATUS(status))};
  }
  if (WTERMSIG(status) == SIGALRM) {
    return {.failure = Failure::timeout, .detail = "a call outlasted its limit"};
  }
  if (WTERMSIG(status) == SIGKILL) {  // No code brings this on itself.
    return {.failure = Failure::out_of_memory,
            .detail = "the worker was killed from outside, as it is when memory runs out"};
  }
  return {.failure = Failure::crash, .detail = strsignal(WTERMSIG(status))};
}

}  // namespace hone
