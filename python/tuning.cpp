#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <hone/tuning.hpp>

#include "python/bindings.h"

namespace hone::python {
namespace {

namespace nb = nanobind;
using namespace tuning;
using Path = std::filesystem::path;

/// The options of one call, and the means to stop it.
struct Request : Options {
  Request() { stop = source.get_token(); }

  std::stop_source source;
};

template <typename Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release unlocked;
  return work();
}

/// One of the dataclasses of hone/results.py, from its fields in order.
template <typename... Fields>
nb::object make(const char* type, const Fields&... fields) {
  return nb::module_::import_("hone.results").attr(type)(fields...);
}

template <typename T>
nb::list to_python(const std::vector<T>& values);

nb::object values_of(const std::map<std::string, std::string>& parameters) {
  return make("_values_of", parameters);
}

nb::object to_python(const TaskResult& task) {
  return make("TaskResult", task.name, task.trials, task.calls, task.default_ms, task.best_ms,
              task.problem, values_of(task.parameters));
}

nb::object to_python(const TuneResult& result) {
  return make("TuneResult", result.seconds, result.trials, result.failed, to_python(result.tasks),
              result.error);
}

nb::object to_python(const Kernel& kernel) {
  return make("Kernel", kernel.name, kernel.schedule, kernel.reason);
}

nb::object to_python(const Timing& timing) {
  return make("Timing", timing.module, timing.dims, timing.threads, timing.median_ms, timing.min_ms,
              timing.low_ms, timing.high_ms, timing.runs, timing.prompt_tokens_per_second,
              timing.new_tokens_per_second, timing.p90_ms, timing.p99_ms, timing.max_ms,
              timing.counters, timing.key, timing.label, timing.ratio, timing.is_regression);
}

nb::object to_python(const Task& task) {
  const auto& best = task.best;
  return make(
      "Task", task.id, task.name, task.kernel, task.sizes, task.target, task.records,
      best ? make("Best", best->record, best->schedule, best->ms, best->ratio) : nb::none());
}

template <typename T>
nb::list to_python(const std::vector<T>& values) {
  nb::list converted;
  for (const T& value : values) converted.append(to_python(value));
  return converted;
}

using Tokens = std::optional<std::pair<int64_t, int64_t>>;

std::optional<Generate> generate_of(const Tokens& tokens) {
  return tokens ? std::optional(Generate{tokens->first, tokens->second}) : std::nullopt;
}

nb::object tune_model(const Request& request, const Path& model, std::optional<double> seconds,
                      std::optional<int64_t> trials, uint64_t seed, const std::string& strategy,
                      bool retune, const nb::callable& on_progress,
                      const std::vector<std::map<std::string, Path>>& samples,
                      const Tokens& generate) {
  Search search{.trials = trials,
                .seed = seed,
                .strategy = strategy,
                .retune = retune,
                .generate = generate_of(generate),
                .samples = samples};
  if (seconds) search.time = Seconds(*seconds);
  search.on_progress = [&](const TuneResult& result) {
    const nb::gil_scoped_acquire locked;
    on_progress(to_python(result));
  };
  return to_python(without_gil([&] { return tune(model, search, request); }));
}

}  // namespace

void bind_tuning(nb::module_& core) {
  nb::class_<Request>(core, "Request")
      .def(nb::init<>())
      .def_rw("db", &Request::db)
      .def_rw("target", &Request::target)
      .def_rw("threads", &Request::threads)
      .def_rw("dims", &Request::dims)
      .def_rw("linked_dims", &Request::linked_dims)
      .def_rw("winograd", &Request::winograd)
      .def_rw("precision", &Request::precision)
      .def_rw("max_error", &Request::max_error)
      .def_rw("untuned", &Request::untuned)
      .def_rw("tracker", &Request::tracker)
      .def_rw("key", &Request::key)
      .def_rw("token_file", &Request::token_file)
      .def_rw("on_warning", &Request::on_warning)
      .def("stop", [](Request& request) { request.source.request_stop(); })
      .def("tune", tune_model, nb::arg("model"), nb::arg("seconds").none(),
           nb::arg("trials").none(), nb::arg("seed"), nb::arg("strategy"), nb::arg("retune"),
           nb::arg("on_progress"), nb::arg("samples"), nb::arg("generate").none())
      .def("compile",
           [](const Request& request, const Path& model, const Path& file, bool require_tuned) {
             return to_python(without_gil(
                 [&] { return compile(model, {file, require_tuned}, request).kernels; }));
           })
      .def(
          "bench",
          [](const Request& request, const std::vector<Path>& modules, double seconds,
             const Tokens& generate, const std::string& save, const std::string& against,
             std::optional<double> max_ratio, bool counters) {
            const Bench timed{Seconds(seconds), generate_of(generate), save, against, max_ratio,
                              counters};
            return to_python(without_gil([&] { return bench(modules, timed, request); }));
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("best_parameters",
           [](const Request& request, const Path& problem) {
             const Parameters found =
                 without_gil([&] { return best_parameters(problem, request); });
             return make("Parameters", values_of(found.values), found.ms, found.reason);
           })
      .def("tasks",
           [](const Request& request) {
             return to_python(without_gil([&] { return tasks(request); }));
           })
      .def("push",
           [](const Request& request) { return without_gil([&] { return push(request); }); })
      .def("pull",
           [](const Request& request) { return without_gil([&] { return pull(request); }); })
      .def("report",
           [](const Request& request, const Path& page, const std::vector<std::string>& models) {
             without_gil([&] { report({page, models}, request); });
           });
}

}  // namespace hone::python
