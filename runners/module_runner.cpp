#include "runners/module_runner.h"

#include <sys/wait.h>

#include <cstring>

#include "rpc/module_jobs.h"
#include "runners/module_calls.h"
#include "runtime/base/host_lock.h"
#include "runtime/base/out_of_memory.h"

namespace hone {
namespace {

void write_parcel(Channel& channel, const rpc::Parcel& parcel) {
  channel.write(parcel.body, parcel.attachments.size());
  for (const rpc::Attachment& attachment : parcel.attachments) {
    channel.write(attachment.hash, attachment.size);
    channel.write_bytes(attachment.bytes.data.get(), attachment.size);
  }
}

rpc::Parcel read_parcel(Channel& channel) {
  rpc::Parcel parcel;
  size_t count = 0;
  channel.read(parcel.body, count);
  for (size_t i = 0; i < count; ++i) {
    rpc::Attachment& attachment = parcel.attachments.emplace_back();
    channel.read(attachment.hash, attachment.size);
    attachment.bytes = allocate_pages(attachment.size);
    channel.read_bytes(attachment.bytes.data.get(), attachment.size);
  }
  return parcel;
}

void worker_main(Channel& parent, int64_t memory_bytes, Processor processor) {
  const rpc::Parcel job = read_parcel(parent);
  // The attachments are held here already, and by the parent too.
  int64_t spare_bytes = memory_bytes;
  for (const rpc::Attachment& attachment : job.attachments)
    spare_bytes -= 2 * static_cast<int64_t>(attachment.size);
  enter_sandbox(std::max<int64_t>(spare_bytes, 0), processor);
  const rpc::Report too_large{
      .outcome = rpc::Outcome::too_large,
      .problem = fmt::format("the job needs more than its {} MiB of memory", memory_bytes >> 20)};
  rpc::Report report;
  try {
    report.parcel = rpc::pack(carry_out(rpc::unpack_module_job(job)));
  } catch (const OutOfMemory&) {
    report = too_large;
  } catch (const std::bad_alloc&) {
    report = too_large;
  } catch (const InputError& error) {
    report = {.outcome = rpc::Outcome::refused, .problem = error.what()};
  } catch (const std::exception& error) {
    report = {.outcome = rpc::Outcome::failed, .problem = error.what()};
  }
  parent.write(report.outcome, report.problem);
  write_parcel(parent, report.parcel);
}

}  // namespace

ModuleRunner::ModuleRunner(int64_t memory_bytes, Processor processor)
    : server_([=](Channel& parent) { worker_main(parent, memory_bytes, processor); }) {}

rpc::Report ModuleRunner::run(const rpc::Job& job, const std::stop_token& stop) {
  const HostLock lock(HostLock::Purpose::timing, stop);
  const std::unique_ptr<Channel> worker = server_.start_worker();
  rpc::Report report;
  try {
    worker->stop_on(stop);
    write_parcel(*worker, job.parcel);
    worker->read(report.outcome, report.problem);
    report.parcel = read_parcel(*worker);
  } catch (const ChannelClosed&) {
    const int status = server_.end_worker();
    throw Error("the module's process ended: {}",
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
  }
  server_.end_worker();
  return report;
}

}  // namespace hone
