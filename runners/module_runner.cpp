#include "runners/module_runner.h"

#include <sys/wait.h>

#include <cstring>

#include "rpc/module_jobs.h"
#include "rpc/wire.h"
#include "runners/module_calls.h"
#include "runtime/base/host_lock.h"
#include "runtime/base/out_of_memory.h"

namespace hone {
namespace {

/// A job or a report, followed by the bytes of its attachments.
void write_message(Channel& channel, const auto& message) {
  channel.write(rpc::encode(message));
  for (const rpc::Attachment& attachment : message.attachments)
    channel.write_bytes(attachment.bytes.data.get(), attachment.size);
}

template <typename Message>
Message read_message(Channel& channel) {
  std::string frame;
  channel.read(frame);
  Message message = std::get<Message>(rpc::decode(frame));
  for (rpc::Attachment& attachment : message.attachments) {
    attachment.bytes = allocate_pages(attachment.size);
    channel.read_bytes(attachment.bytes.data.get(), attachment.size);
  }
  return message;
}

void worker_main(Channel& parent, int64_t memory_bytes, Sandbox sandbox) {
  const auto job = read_message<rpc::Job>(parent);
  // The attachments are held here already, and by the parent too.
  int64_t spare_bytes = memory_bytes;
  for (const rpc::Attachment& attachment : job.attachments)
    spare_bytes -= 2 * static_cast<int64_t>(attachment.size);
  const auto confine = [&] { enter_sandbox(std::max<int64_t>(spare_bytes, 0), sandbox); };
  const rpc::Report too_large{
      .outcome = rpc::Outcome::too_large,
      .problem = fmt::format("the job needs more than its {} MiB of memory", memory_bytes >> 20)};
  rpc::Report report;
  try {
    report = rpc::pack(carry_out(rpc::unpack_module_job(job), {}, confine));
  } catch (const OutOfMemory&) {
    report = too_large;
  } catch (const std::bad_alloc&) {
    report = too_large;
  } catch (const InputError& error) {
    report = {.outcome = rpc::Outcome::refused, .problem = error.what()};
  } catch (const std::exception& error) {
    report = {.outcome = rpc::Outcome::failed, .problem = error.what()};
  }
  write_message(parent, report);
}

}  // namespace

ModuleRunner::ModuleRunner(int64_t memory_bytes, Sandbox sandbox)
    : server_([=](Channel& parent) { worker_main(parent, memory_bytes, sandbox); }) {}

rpc::Report ModuleRunner::run(const rpc::Job& job, const std::stop_token& stop) {
  const HostLock lock(HostLock::Purpose::timing, stop);
  const std::unique_ptr<Channel> worker = server_.start_worker();
  rpc::Report report;
  try {
    worker->stop_on(stop);
    write_message(*worker, job);
    report = read_message<rpc::Report>(*worker);
  } catch (const ChannelClosed&) {
    const int status = server_.end_worker();
    throw Error("the module's process ended: {}",
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
  }
  server_.end_worker();
  return report;
}

}  // namespace hone
