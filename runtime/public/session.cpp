#include "runtime/state/session.h"

#include <hone/runtime.h>

#include <array>

#include "runtime/public/arguments.h"
#include "runtime/public/handles.h"

using hone::guard;
using hone::required;

struct hone_session : hone::Session {
  hone_session(const hone::DescribedFunction& whole, int64_t capacity,
               std::vector<hone::StatePair> pairs)
      : Session(whole.module, capacity, std::move(pairs), whole.name),
        function(whole.module, signature()) {}

  std::vector<hone::Tensor> view_inputs(const DLTensor* inputs, size_t count) const {
    return hone::view_all(inputs, count, signature().inputs, "input");
  }

  hone::DescribedFunction function;
};

hone_status hone_session_create(const hone_function* function, int64_t capacity,
                                const hone_state_pair* pairs, size_t pair_count,
                                hone_session** session) {
  return guard([&] {
    *required(session, "the place for the session") = nullptr;
    std::vector<hone::StatePair> named;
    for (size_t i = 0; i < pair_count; ++i) {
      const auto [input, output] = required(pairs, "the array of pairs")[i];
      named.push_back({required(input, "a pair's input"), output == nullptr ? "" : output});
    }
    *session = new hone_session(hone::described(function), capacity, std::move(named));
  });
}

void hone_session_free(hone_session* session) { delete session; }

const hone_function* hone_session_function(const hone_session* session) {
  return session == nullptr ? nullptr : &session->function;
}

hone_status hone_session_run(hone_executor* executor, hone_session* session, const DLTensor* inputs,
                             size_t input_count, DLManagedTensor** outputs, size_t output_count) {
  return hone::give_outputs(outputs, output_count, [&] {
    const auto given = required(session, "the session")->view_inputs(inputs, input_count);
    hone::require_count(outputs, output_count, session->signature().outputs, "output");
    return session->run(*required(executor, "the executor"), given);
  });
}

hone_status hone_session_run_into(hone_executor* executor, hone_session* session,
                                  const DLTensor* inputs, size_t input_count,
                                  const DLTensor* outputs, size_t output_count) {
  return guard([&] {
    const auto given = required(session, "the session")->view_inputs(inputs, input_count);
    const hone::FunctionSignature& signature = session->signature();
    const auto results = hone::view_all(outputs, output_count, signature.outputs, "output");
    hone::require_apart(given, results, signature);
    session->run_into(*required(executor, "the executor"), given, results);
  });
}

hone_status hone_session_feed(hone_executor* executor, hone_session* session,
                              const DLTensor* inputs, size_t input_count) {
  return guard([&] {
    const auto given = required(session, "the session")->view_inputs(inputs, input_count);
    session->feed(*required(executor, "the executor"), given);
  });
}

int64_t hone_session_length(const hone_session* session) {
  return session == nullptr ? 0 : session->length();
}

hone_status hone_session_truncate(hone_session* session, int64_t length) {
  return guard([&] { required(session, "the session")->truncate(length); });
}

hone_status hone_session_reset(hone_session* session) {
  return guard([&] { required(session, "the session")->reset(); });
}

hone_status hone_session_set(hone_session* session, const char* input, const DLTensor* value) {
  return guard([&] {
    const char* name = required(input, "the name");
    required(session, "the session")
        ->set(name, hone::view_dlpack(*required(value, "the value"), "state", name));
  });
}

hone_status hone_session_get(const hone_session* session, const char* input,
                             DLManagedTensor** value) {
  return hone::give_outputs(value, 1, [&] {
    required(value, "the place for the value");
    return std::array{required(session, "the session")->get(required(input, "the name"))};
  });
}
