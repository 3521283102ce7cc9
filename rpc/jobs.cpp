#include "rpc/jobs.h"

#include "jobs_generated.h"
#include "rpc/flat.h"
#include "runtime/base/flat_vector.h"
#include "runtime/target/json.h"

namespace hone::rpc {
namespace {

using flat::Builder;
using flat::each;
using flat::to_enum;
using flat::to_number;

// A compiler's complaint can run to pages, and a batch's must fit one message.
constexpr size_t most_detail_bytes = 4096;

auto pack(Builder& out, const TrialTask& task) {
  const auto pack_tensor = [&](const TrialTensor& tensor) {
    return wire::CreateTrialTensor(out, out.CreateString(tensor.name), to_number(tensor.dtype),
                                   out.CreateVector(tensor.shape), tensor.low, tensor.high,
                                   tensor.is_constant);
  };
  const auto pack_size = [&](const auto& size) {
    return wire::CreateSize(out, out.CreateString(size.first), size.second);
  };
  return wire::CreateTrialTask(out, out.CreateString(task.kernel),
                               out.CreateString(to_json(task.target)),
                               out.CreateVector(each(task.sizes, pack_size)),
                               out.CreateVector(each(task.inputs, pack_tensor)),
                               out.CreateVector(each(task.outputs, pack_tensor)), task.seed,
                               to_number(task.precision), task.cold_constants);
}

TrialTask unpack(const wire::TrialTask& task) {
  const auto unpack_tensor = [](const wire::TrialTensor* tensor) {
    return TrialTensor{tensor->name()->str(),
                       to_enum<DType::f64>(tensor->dtype()),
                       to_vector(tensor->shape()),
                       tensor->low(),
                       tensor->high(),
                       tensor->is_constant()};
  };
  std::map<std::string, int64_t> sizes;
  for (const wire::Size* size : *task.sizes()) sizes[size->name()->str()] = size->value();
  return {task.kernel()->str(),
          parse_target(task.target()->str()),
          sizes,
          each(*task.inputs(), unpack_tensor),
          each(*task.outputs(), unpack_tensor),
          task.seed(),
          to_enum<DType::f64>(task.precision()),
          task.cold_constants()};
}

BatchResult unpack_batch_result(const Parcel& parcel) {
  const auto& result = flat::verified<wire::BatchResult>(parcel.body);
  const auto unpack_one = [](const wire::Measurement* measured) {
    return Measurement{to_enum<Failure::out_of_memory>(measured->failure()),
                       measured->detail()->str(), to_vector(measured->samples()), measured->ratio(),
                       measured->confirmed()};
  };
  return {each(*result.measurements(), unpack_one), result.problem()->str(),
          result.incumbent_failed()};
}

}  // namespace

Parcel pack(const TrialJob& job) {
  Parcel parcel;
  Builder out;
  const auto pack_code = [&](const TrialCode& code) {
    const int attachment = code.module.empty() ? -1 : static_cast<int>(parcel.attachments.size());
    if (attachment >= 0) parcel.attachments.push_back(attach(copy_bytes(code.module)));
    return wire::CreateTrialCode(out, out.CreateString(code.schedule), attachment);
  };
  const TrialBatch& batch = job.batch;
  const auto root = wire::CreateTrialJob(
      out, pack(out, batch.task), pack_code(batch.plain), pack_code(batch.incumbent),
      batch.incumbent_ratio, out.CreateVector(each(batch.candidates, pack_code)), batch.confirm,
      batch.call_limit.count(), batch.reference_limit.count(), batch.batch_limit.count(),
      out.CreateString(job.task_name), out.CreateString(job.structure),
      out.CreateString(job.default_schedule), job.generator, out.CreateString(job.conditions));
  parcel.body = flat::finish(out, root);
  return parcel;
}

TrialJob unpack_trial_job(const Parcel& parcel) {
  const auto unpack_code = [&](const wire::TrialCode* code) {
    const int attachment = code->attachment();
    if (attachment >= std::ssize(parcel.attachments)) throw Error("a job lacks one of its modules");
    return TrialCode{
        code->schedule()->str(),
        attachment < 0 ? "" : std::string(parcel.attachments[attachment].bytes.view())};
  };
  const auto& job = flat::verified<wire::TrialJob>(parcel.body);
  TrialBatch batch{unpack(*job.task()),
                   unpack_code(job.plain()),
                   unpack_code(job.incumbent()),
                   job.incumbent_ratio(),
                   each(*job.candidates(), unpack_code),
                   job.confirm(),
                   Duration(job.call_limit_ms()),
                   Duration(job.reference_limit_ms()),
                   Duration(job.batch_limit_ms())};
  return {std::move(batch),       job.task_name()->str(),
          job.structure()->str(), job.default_schedule()->str(),
          job.generator(),        job.conditions()->str()};
}

Parcel pack(const BatchResult& result) {
  Builder out;
  const auto measurements = each(result.measurements, [&](const Measurement& measured) {
    return wire::CreateMeasurement(out, to_number(measured.failure),
                                   out.CreateString(measured.detail.substr(0, most_detail_bytes)),
                                   out.CreateVector(measured.samples), measured.ratio,
                                   measured.confirmed);
  });
  return {flat::finish(
      out, wire::CreateBatchResult(out, out.CreateVector(measurements),
                                   out.CreateString(result.problem.substr(0, most_detail_bytes)),
                                   result.incumbent_failed))};
}

BatchResult batch_result_of(const Report& report, size_t candidates) {
  if (!report.parcel.body.empty()) {
    BatchResult result = unpack_batch_result(report.parcel);
    if (result.measurements.size() != (result.problem.empty() ? candidates : 0)) {
      throw Error("{} answered for {} trials of {}", report.device, result.measurements.size(),
                  candidates);
    }
    return result;
  }
  if (report.outcome == Outcome::failed || report.outcome == Outcome::refused ||
      report.outcome == Outcome::too_large)
    return {.problem = report.problem};
  // Only a trial that was alone in its batch can be blamed for the loss of the runners.
  const bool is_to_blame = report.outcome == Outcome::lost && candidates == 1;
  return {std::vector(
      candidates,
      Measurement{is_to_blame ? Failure::runner_lost : Failure::interrupted, report.problem})};
}

}  // namespace hone::rpc
