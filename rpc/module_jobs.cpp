#include "rpc/module_jobs.h"

#include "jobs_generated.h"
#include "rpc/flat.h"
#include "runtime/base/flat_vector.h"

namespace hone::rpc {
namespace {

using flat::Builder;
using flat::each;

/// Equal contents are attached once.
uint32_t place_in(Parcel& parcel, const Attachment& attachment) {
  uint32_t place = 0;
  while (place < parcel.attachments.size() && parcel.attachments[place].hash != attachment.hash)
    ++place;
  if (place == parcel.attachments.size()) parcel.attachments.push_back(attachment);
  return place;
}

const Attachment& attachment_at(const Parcel& parcel, uint32_t place) {
  if (place >= parcel.attachments.size()) throw Error("a message lacks one of its attachments");
  return parcel.attachments[place];
}

auto pack_tensors(Builder& out, Parcel& parcel, const std::vector<Tensor>& tensors) {
  return out.CreateVector(each(tensors, [&](const Tensor& tensor) {
    const Bytes bytes =
        copy_bytes({reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()});
    return wire::CreateAttachedTensor(out, flat::to_number(tensor.dtype()),
                                      out.CreateVector(tensor.shape()),
                                      place_in(parcel, attach(bytes)));
  }));
}

template <typename Tensors>
std::vector<Tensor> unpack_tensors(const Parcel& parcel, const Tensors& tensors) {
  return each(tensors, [&](const wire::AttachedTensor* packed) {
    const Bytes& bytes = attachment_at(parcel, packed->attachment()).bytes;
    Tensor tensor(flat::to_enum<DType::f64>(packed->dtype()), to_vector(packed->shape()),
                  bytes.data);
    if (tensor.bytes().size() != bytes.size) throw Error("a tensor does not match its shape");
    return tensor;
  });
}

auto pack_kernels(Builder& out, const std::vector<TimedKernel>& kernels) {
  const auto pack_calls = [&](const KernelCalls& calls) {
    return wire::CreateKernelCalls(out, out.CreateString(calls.source),
                                   out.CreateVector(calls.sizes), calls.bytes, calls.weight_bytes,
                                   calls.count);
  };
  return out.CreateVector(each(kernels, [&](const TimedKernel& kernel) {
    return wire::CreateTimedKernel(out, out.CreateString(kernel.name), kernel.ms,
                                   out.CreateVector(each(kernel.calls, pack_calls)));
  }));
}

TimedKernel unpack_kernel(const wire::TimedKernel* kernel) {
  const auto unpack_calls = [](const wire::KernelCalls* calls) {
    return KernelCalls{calls->source()->str(), to_vector(calls->sizes()), calls->bytes(),
                       calls->weight_bytes(), calls->count()};
  };
  return {kernel->name()->str(), kernel->ms(), each(*kernel->calls(), unpack_calls)};
}

}  // namespace

Parcel pack(const ModuleJob& job) {
  Parcel parcel;
  Builder out;
  const auto calls = each(job.calls, [&](const ModuleCall& call) {
    return wire::CreateModuleCall(out, place_in(parcel, call.module), call.threads,
                                  pack_tensors(out, parcel, call.inputs));
  });
  parcel.body = flat::finish(
      out, wire::CreateModuleJob(out, out.CreateVector(calls), job.time_each_ms, job.profile));
  return parcel;
}

ModuleJob unpack_module_job(const Parcel& parcel) {
  const auto& job = flat::verified<wire::ModuleJob>(parcel.body);
  const auto unpack_one = [&](const wire::ModuleCall* call) {
    return ModuleCall{attachment_at(parcel, call->attachment()), call->threads(),
                      unpack_tensors(parcel, *call->inputs())};
  };
  return {each(*job.calls(), unpack_one), job.time_each_ms(), job.profile()};
}

Parcel pack(const std::vector<CallResult>& results) {
  Parcel parcel;
  Builder out;
  const auto packed = each(results, [&](const CallResult& result) {
    return wire::CreateCallResult(out, pack_tensors(out, parcel, result.outputs), result.median_ms,
                                  result.min_ms, result.low_ms, result.high_ms, result.runs,
                                  out.CreateVector(result.rounds_ms),
                                  pack_kernels(out, result.kernels));
  });
  parcel.body = flat::finish(out, wire::CreateCallResults(out, out.CreateVector(packed)));
  return parcel;
}

std::vector<CallResult> unpack_call_results(const Parcel& parcel) {
  return each(*flat::verified<wire::CallResults>(parcel.body).results(),
              [&](const wire::CallResult* result) {
                return CallResult{unpack_tensors(parcel, *result->outputs()),
                                  result->median_ms(),
                                  result->min_ms(),
                                  result->low_ms(),
                                  result->high_ms(),
                                  result->runs(),
                                  to_vector(result->rounds_ms()),
                                  each(*result->kernels(), unpack_kernel)};
              });
}

}  // namespace hone::rpc
