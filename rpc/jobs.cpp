#include "rpc/jobs.h"

#include "rpc/flat.h"
#include "runtime/target/json.h"

namespace hone::rpc {
namespace {

using flat::each;
using flat::to_enum;

// A compiler's complaint can run to pages, and a batch's must fit one message.
constexpr size_t most_detail_bytes = 4096;

wire::TrialTaskT pack_task(const TrialTask& task) {
  const auto pack_size = [](const auto& size) {
    return wire::SizeT{.name = size.first, .value = size.second};
  };
  return {.kernel = task.kernel,
          .target = to_json(task.target),
          .sizes = each(task.sizes, pack_size),
          .inputs = task.inputs,
          .outputs = task.outputs,
          .seed = task.seed,
          .precision = task.precision,
          .cold_constants = task.cold_constants,
          .is_foreign = task.is_foreign,
          .tolerance = task.tolerance.value_or(-1)};
}

TrialTask unpack_task(const wire::TrialTaskT& task) {
  std::map<std::string, int64_t> sizes;
  for (const wire::SizeT& size : task.sizes) sizes[size.name] = size.value;
  return {.kernel = task.kernel,
          .target = parse_target(task.target),
          .sizes = std::move(sizes),
          .inputs = task.inputs,
          .outputs = task.outputs,
          .seed = task.seed,
          .precision = task.precision,
          .cold_constants = task.cold_constants,
          .is_foreign = task.is_foreign,
          .tolerance = task.tolerance >= 0 ? std::optional(task.tolerance) : std::nullopt};
}

wire::MeasurementT pack_measurement(const Measurement& measured) {
  return {.failure = static_cast<uint8_t>(measured.failure),
          .detail = measured.detail.substr(0, most_detail_bytes),
          .samples = measured.samples,
          .ratio = measured.ratio,
          .confirmed = measured.confirmed};
}

Measurement unpack_measurement(const wire::MeasurementT& measured) {
  return {to_enum<Failure::out_of_memory>(measured.failure), measured.detail, measured.samples,
          measured.ratio, measured.confirmed};
}

}  // namespace

std::string serialise(const TrialTask& task) { return flat::serialise(pack_task(task)); }

TrialTask parse_trial_task(const std::string& bytes) {
  return unpack_task(flat::parse<wire::TrialTaskT>(bytes));
}

Job pack(const TrialJob& trials) {
  Job job{.kind = JobKind::trials};
  const auto pack_code = [&](const TrialCode& code) {
    wire::TrialCodeT packed{.schedule = code.schedule};
    if (code.module.empty()) return packed;
    packed.attachment = static_cast<int>(job.attachments.size());
    job.attachments.push_back(attach(copy_bytes(code.module)));
    return packed;
  };
  const TrialBatch& batch = trials.batch;
  wire::TrialJobT body;
  body.task = std::make_unique<wire::TrialTaskT>(pack_task(batch.task));
  body.plain = std::make_unique<wire::TrialCodeT>(pack_code(batch.plain));
  body.incumbent = std::make_unique<wire::TrialCodeT>(pack_code(batch.incumbent));
  body.incumbent_ratio = batch.incumbent_ratio;
  body.candidates = each(batch.candidates, pack_code);
  body.confirm = batch.confirm;
  body.only_check = batch.only_check;
  body.call_limit_ms = batch.call_limit.count();
  body.reference_limit_ms = batch.reference_limit.count();
  body.batch_limit_ms = batch.batch_limit.count();
  body.labels = std::make_unique<TrialLabels>(trials.labels);
  job.body = flat::serialise(body);
  return job;
}

TrialJob unpack_trial_job(const Job& job) {
  const auto unpack_code = [&](const wire::TrialCodeT& code) -> TrialCode {
    if (code.attachment < 0) return {code.schedule};
    if (code.attachment >= std::ssize(job.attachments))
      throw Error("a job lacks one of its modules");
    return {code.schedule, std::string(job.attachments[code.attachment].bytes.view())};
  };
  const auto body = flat::parse<wire::TrialJobT>(job.body);
  return {.batch = {.task = unpack_task(*body.task),
                    .plain = unpack_code(*body.plain),
                    .incumbent = unpack_code(*body.incumbent),
                    .incumbent_ratio = body.incumbent_ratio,
                    .candidates = each(body.candidates, unpack_code),
                    .confirm = body.confirm,
                    .only_check = body.only_check,
                    .call_limit = Duration(body.call_limit_ms),
                    .reference_limit = Duration(body.reference_limit_ms),
                    .batch_limit = Duration(body.batch_limit_ms)},
          .labels = *body.labels};
}

Report pack(const BatchResult& result) {
  const wire::BatchResultT body{.measurements = each(result.measurements, pack_measurement),
                                .problem = result.problem.substr(0, most_detail_bytes),
                                .incumbent_failed = result.incumbent_failed};
  return {.body = flat::serialise(body)};
}

BatchResult batch_result_of(const Report& report, size_t candidates) {
  if (!report.body.empty()) {
    const auto body = flat::parse<wire::BatchResultT>(report.body);
    if (body.measurements.size() != (body.problem.empty() ? candidates : 0)) {
      throw Error("{} answered for {} trials of {}", report.device, body.measurements.size(),
                  candidates);
    }
    return {each(body.measurements, unpack_measurement), body.problem, body.incumbent_failed};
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
