#include "rpc/module_jobs.h"

#include <algorithm>

#include "rpc/flat.h"

namespace hone::rpc {
namespace {

using flat::each;
using Attachments = std::vector<Attachment>;
using AttachedTensors = std::vector<wire::AttachedTensorT>;

/// Returns its index. Equal contents are attached once.
uint32_t add_to(Attachments& attachments, const Attachment& attachment) {
  const size_t index = std::ranges::find(attachments, attachment) - attachments.begin();
  if (index == attachments.size()) attachments.push_back(attachment);
  return static_cast<uint32_t>(index);
}

const Attachment& attachment_at(const Attachments& attachments, uint32_t index) {
  if (index >= attachments.size()) throw Error("a message lacks one of its attachments");
  return attachments[index];
}

AttachedTensors pack_tensors(Attachments& attachments, const std::vector<Tensor>& tensors) {
  return each(tensors, [&](const Tensor& tensor) {
    const Bytes bytes =
        copy_bytes({reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()});
    return wire::AttachedTensorT{.dtype = tensor.dtype(),
                                 .shape = tensor.shape(),
                                 .attachment = add_to(attachments, attach(bytes))};
  });
}

std::vector<Tensor> unpack_tensors(const Attachments& attachments, const AttachedTensors& tensors) {
  return each(tensors, [&](const wire::AttachedTensorT& packed) {
    const Bytes& bytes = attachment_at(attachments, packed.attachment).bytes;
    Tensor tensor(packed.dtype, packed.shape, bytes.data);
    if (tensor.bytes().size() != bytes.size) throw Error("a tensor does not match its shape");
    return tensor;
  });
}

}  // namespace

Job pack(const ModuleJob& modules) {
  Job job{.kind = modules.time_each_ms > 0 ? JobKind::benchmark : JobKind::modules};
  const auto pack_call = [&](const ModuleCall& call) {
    return wire::ModuleCallT{.attachment = add_to(job.attachments, call.module),
                             .threads = call.threads,
                             .inputs = pack_tensors(job.attachments, call.inputs),
                             .past_tokens = call.generation.past,
                             .prompt_tokens = call.generation.prompt,
                             .new_tokens = call.generation.new_tokens};
  };
  job.body = flat::serialise(wire::ModuleJobT{.calls = each(modules.calls, pack_call),
                                              .time_each_ms = modules.time_each_ms,
                                              .profile = modules.profile,
                                              .counters = modules.counters,
                                              .most_rounds = modules.most_rounds});
  return job;
}

ModuleJob unpack_module_job(const Job& job) {
  const auto unpack_call = [&](const wire::ModuleCallT& call) {
    return ModuleCall{attachment_at(job.attachments, call.attachment),
                      call.threads,
                      unpack_tensors(job.attachments, call.inputs),
                      {call.past_tokens, call.prompt_tokens, call.new_tokens}};
  };
  const auto body = flat::parse<wire::ModuleJobT>(job.body);
  return {each(body.calls, unpack_call), body.time_each_ms, body.profile, body.counters,
          body.most_rounds};
}

Report pack(const std::vector<CallResult>& results) {
  Report report;
  const auto pack_result = [&](const CallResult& result) {
    wire::CallResultT packed;
    packed.outputs = pack_tensors(report.attachments, result.outputs);
    packed.times = std::make_unique<CallTimes>(result.times);
    return packed;
  };
  report.body = flat::serialise(wire::CallResultsT{.results = each(results, pack_result)});
  return report;
}

std::vector<CallResult> unpack_call_results(const Report& report) {
  const auto unpack_result = [&](const wire::CallResultT& result) {
    return CallResult{unpack_tensors(report.attachments, result.outputs), *result.times};
  };
  return each(flat::parse<wire::CallResultsT>(report.body).results, unpack_result);
}

}  // namespace hone::rpc
