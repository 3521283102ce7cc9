#include "session/tuning/tune.h"

#include <memory>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/setting_json.h"
#include "cli/tune_display.h"

namespace hone::cli {
namespace {

struct Flags {
  std::filesystem::path model;
  std::string time;
  int64_t trials = 0;
  uint64_t seed = 0;
  std::string strategy = "model";
  bool retune = false;
  std::vector<std::string> schedules;
  TargetRequest target;
  std::vector<std::string> dims;
  std::vector<std::string> inputs;
  std::vector<std::string> more_inputs;
  std::string generate;
  bool no_winograd = false;
  NarrowingFlags narrowing;
  bool json = false;
};

GivenSchedule parse_given(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || std::filesystem::exists(text)) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

TuneOptions options_of(const Flags& flags) {
  TuneOptions options{.compile = flags.narrowing.applied_to(
                          {.target = flags.target,
                           .sizes = parse_dims(flags.dims),
                           .accuracy = flags.no_winograd ? Accuracy::reorders : Accuracy::guarded}),
                      .strategy = tuner::parse_strategy(flags.strategy),
                      .seed = flags.seed,
                      .retune = flags.retune,
                      .inputs = flags.inputs};
  if (flags.inputs.empty() && !flags.more_inputs.empty())
    throw InputError("there is one model to tune; if {} is a sample, put --input before it",
                     flags.more_inputs[0]);
  options.inputs.insert(options.inputs.end(), flags.more_inputs.begin(), flags.more_inputs.end());
  options.generation = parse_generation(flags.generate);
  if (flags.trials > 0) {
    options.trials = flags.trials;
  } else {
    options.time = flags.time.empty() ? default_tuning_time : parse_duration(flags.time);
  }
  for (const std::string& text : flags.schedules) options.schedules.push_back(parse_given(text));
  return options;
}

Json json_of(const std::optional<double>& value, double scale = 1) {
  return value ? Json(*value * scale) : Json(nullptr);
}

Json json_of(const TaskReport& task) {
  Json json{
      {"name", task.name},
      {"trials", task.trials},
      {"default_ms", json_of(task.default_seconds, 1e3)},
      {"best_ms", json_of(task.best_seconds, 1e3)},
      {"gflops", task.best_seconds ? Json(task.operations / *task.best_seconds / 1e9) : Json()},
      {"calls", task.calls},
      {"earlier_trials", task.earlier_trials},
      {"converged", task.has_converged}};
  if (task.given_seconds) json["given_ms"] = *task.given_seconds * 1e3;
  if (task.parameters) json["parameters"] = setting_json(*task.parameters);
  if (!task.problem.empty()) json["problem"] = task.problem;
  return json;
}

Json json_of(const ModelComparison& whole) {
  Json sizes = Json::array();
  for (const ModelComparison::Run& run : whole.runs) {
    sizes.push_back({{"dims", run.sizes},
                     {"untuned_ms", run.untuned_seconds * 1e3},
                     {"old_ms", run.old_seconds * 1e3},
                     {"new_ms", run.new_seconds * 1e3},
                     {"kept", name_of(run.kept)}});
  }
  return {{"old_ms", whole.old_seconds * 1e3},
          {"new_ms", whole.new_seconds * 1e3},
          {"ratio_low", whole.low},
          {"ratio_high", whole.high},
          {"kept", whole.keeps_old() ? "old" : "new"},
          {"sizes", sizes}};
}

Json json_of(const MixReport& mix) {
  Json wide = Json::array();
  for (const WideLayer& layer : mix.wide_layers)
    wide.push_back(
        {{"layer", layer.label}, {"precision", layer.alternative}, {"fastest", layer.fastest}});
  return {{"error", mix.error},
          {"speedup", mix.speedup},
          {"precisions", mix.precisions},
          {"mixes_measured", mix.measured},
          {"wide_layers", wide}};
}

Json json_of(const TuneReport& report) {
  Json json{{"seconds", report.seconds},
            {"trials", report.trials},
            {"failed", report.failed},
            {"tasks", Json::array()},
            {"not_reached", Json::array()},
            {"interrupted", report.interrupted},
            {"search_seconds", report.search_seconds},
            {"rank_correlation",
             {{"model", json_of(report.model_correlation)},
              {"analytic", json_of(report.analytic_correlation)}}},
            {"regions", Json::array()},
            {"mix", report.mix ? json_of(*report.mix) : Json()},
            {"whole_model", nullptr}};
  for (const RegionReport& each : report.regions) {
    json["regions"].push_back({{"region", each.region},
                               {"alternative", each.alternative},
                               {"ratio", each.ratio},
                               {"kept", each.is_kept}});
  }
  for (const TaskReport& task : report.tasks) {
    json["tasks"].push_back(json_of(task));
    if (!task.best_seconds && task.problem.empty()) json["not_reached"].push_back(task.name);
  }
  for (const auto& [task, setting, cause, message] : report.failed_settings)
    json["failed_settings"].push_back(
        {{"task", task}, {"setting", setting}, {"cause", cause}, {"message", message}});
  if (report.tasks.size() == 1 && report.tasks[0].parameters)
    json["parameters"] = json["tasks"][0]["parameters"];
  if (report.comparison) json["whole_model"] = json_of(*report.comparison);
  return json;
}

int tune_model(const Flags& flags) {
  TuneOptions options = options_of(flags);
  TuneDisplay display({options.time, options.trials});
  options.stop = stop_on_interrupt();
  options.on_progress = [&](const TuneReport& report) { display.progress(report); };
  options.on_warning = [&](const std::string& message) { display.warn(message); };
  options.compile.target.fleet.notify = options.on_warning;
  const TuneReport report = tune(flags.model, options);
  display.clear();
  if (flags.json) {
    print_json(json_of(report));
  } else if (!report.interrupted || !report.tasks.empty()) {
    fmt::print("{}", summarize(report));
  }
  if (report.interrupted) return interrupted;
  if (report.did_nothing()) throw Error("time ran out before any trial was made");
  if (!flags.schedules.empty()) {
    for (const TaskReport& task : report.tasks) {
      if (!task.given_seconds)
        throw Error("the schedule for {} failed, or was not timed", task.name);
    }
  }
  return report.breakdown() ? failed : done;
}

}  // namespace

void add_tune(Command hone) {
  const Command command =
      hone.subcommand("tune", "Find the fastest schedules for a model's kernels, and store them",
                      "hone tune resnet50.onnx --time 5m");
  const auto flags = std::make_shared<Flags>();
  command.option("MODEL", "FILE", flags->model, "An .onnx or .hone model, or a .toml problem")
      .required();
  command.option("MORE", "NAME=FILE", flags->more_inputs, "Further files of --input");
  const Option time =
      command.option("--time", "TIME", flags->time, "For the whole command; by default, 90s");
  const Option trials =
      command.option("--trials", "N", flags->trials, "New trials to make, over all tasks")
          .between(1, INT32_MAX)
          .excludes(time);
  command.option("--seed", "N", flags->seed, "Of the search and the inputs");
  command.option("--strategy", "NAME", flags->strategy, "What picks the trials; by default, model")
      .one_of({"model", "analytic", "random"});
  command.flag("--retune", flags->retune, "Measure the stored winners again, and search afresh");
  command
      .option("--schedule", "[KERNEL=]FILE", flags->schedules,
              "Check, time and store this schedule in place of searching")
      .excludes(trials);
  add_target_flags(command, flags->target);
  add_dim_flag(command, flags->dims);
  command.option("--input", "NAME=FILE", flags->inputs,
                 "A sample, for the sizes that depend on data, for timing the whole model and for "
                 "--max-error");
  command.option("--generate", "PROMPT,NEW", flags->generate,
                 "Tune a decoder for a prompt of so many tokens, and so many new ones");
  command.flag("--no-winograd", flags->no_winograd, "Compute convolutions directly");
  flags->narrowing.add_to(command);
  add_json_flag(command, flags->json);
  command.action([flags] { return tune_model(*flags); });
}

}  // namespace hone::cli
