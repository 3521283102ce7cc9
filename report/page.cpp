#include "report/page.h"

#include <algorithm>

#include "report/figures.h"
#include "report/history_section.h"
#include "report/mixes_section.h"
#include "report/parameters_section.h"
#include "runtime/base/hash.h"
#include "runtime/target/json.h"
#include "session/base/text.h"

namespace hone {
namespace page {
namespace {

constexpr const char* style_sheet = R"css(
:root { color-scheme: light dark; --text: #1d2430; --soft: #5b6575; --rule: #dfe3ea;
  --paper: #fff; --panel: #f5f7fa; --accent: #1f66c1; --bad: #b3261e }
@media (prefers-color-scheme: dark) { :root { --text: #e4e8ef; --soft: #9aa5b5; --rule: #343b47;
  --paper: #14181f; --panel: #1d232d; --accent: #6aa9f5; --bad: #f2867e } }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--text); background: var(--paper);
  max-width: 1120px; margin: 0 auto; padding: 16px 20px 60px; overflow-wrap: break-word }
h2 { margin-top: 48px; padding-bottom: 4px; border-bottom: 2px solid var(--text) }
h3 { margin: 32px 0 0 } h4 { margin: 24px 0 8px } a { color: var(--accent) }
p, figcaption, small, th { color: var(--soft) } figcaption, th { font-size: 13px }
figure { margin: 0 } .bad { color: var(--bad); font-weight: 600 } .fastest { font-weight: 700 }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(400px, 100%), 1fr));
  gap: 0 32px }
.table { overflow-x: auto } .long { max-height: 360px; overflow-y: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: 4px 7px; text-align: right; border-bottom: 1px solid var(--rule) }
td { white-space: nowrap; vertical-align: top } td small { display: block }
.text { text-align: left; white-space: normal; overflow-wrap: anywhere; min-width: 7em }
td.bar { width: 60px; min-width: 40px; padding-top: 10px }
.task td { border: 0; padding-bottom: 0 } .details td { padding-top: 0 }
.bar div { height: 11px; border-radius: 2px; background: var(--accent) }
.message { white-space: pre-wrap }
summary { cursor: pointer; padding: 2px 0; overflow-wrap: anywhere }
pre { background: var(--panel); padding: 10px; margin: 6px 0; font-size: 13px;
  white-space: pre-wrap; overflow-wrap: anywhere }
text { font-size: 12px; fill: var(--soft) } .middle { text-anchor: middle } .end { text-anchor: end }
.along { font-size: 11px; stroke: var(--paper); stroke-width: 3; paint-order: stroke }
.number { text-anchor: middle; fill: var(--paper); font-size: 10px; font-weight: 700;
  transform: translateY(8.5px); pointer-events: none }
.grid { stroke: var(--rule) } polyline { fill: none } .dashed { stroke-dasharray: 5 4 }
.roof { stroke: var(--soft); stroke-width: 1.3 } .curve { stroke: var(--accent); stroke-width: 2.2 }
.narrow { max-width: 540px } .regression { fill: var(--bad) } td.wide { width: 40% }
.kernel { fill: var(--accent); stroke: var(--paper) } .trial { fill: var(--accent); opacity: .4 }
)css";

std::string milliseconds(double seconds) { return seconds > 0 ? figure(1e3 * seconds) : "–"; }

std::string speed_up(double before, double after) {
  return after > 0 ? fmt::format("{:.2f}×", before / after) : "–";
}

Html table(const Html& heading, const Html& rows) {
  return html("<div class=table><table><thead><tr>{}</thead><tbody>{}</tbody></table></div>\n",
              heading, rows);
}

int64_t count_untuned(const ModelDigest& model) {
  return std::ranges::count_if(model.tasks, [](const TaskDigest& task) { return !task.best; });
}

Html overview(const std::vector<ModelDigest>& models) {
  Html rows;
  for (size_t i = 0; i < models.size(); ++i) {
    const ModelDigest& model = models[i];
    int64_t failed = 0;
    for (const auto& [cause, failures] : model.failures) failed += failures.count;
    rows += html(
        "<tr><td class=text><a href='#tuning-{}'>{}</a><td class=text>{}<td>{} of {}<td>{}<td>{}"
        "<td>{}<td>{}<td>{}\n",
        i, model.name, describe(model.target), std::ssize(model.tasks) - count_untuned(model),
        model.tasks.size(), milliseconds(model.default_seconds()), milliseconds(model.seconds()),
        speed_up(model.default_seconds(), model.seconds()), model.trials, failed);
  }
  return table(html("<th class=text>model<th class=text>target<th>kernels tuned<th>default, ms"
                    "<th>best, ms<th>speed-up<th>trials<th>failed"),
               rows);
}

/// A row of times, with the lowest marked. 0 is no time.
Html comparison_row(const std::string& name, const std::vector<double>& times) {
  double lowest = 0;
  for (const double time : times) {
    if (time > 0 && (lowest == 0 || time < lowest)) lowest = time;
  }
  Html row = html("<tr><td class=text>{}", name);
  for (const double time : times) {
    row +=
        html("<td class='{}'>{}", time > 0 && time == lowest ? "fastest" : "", milliseconds(time));
  }
  return row;
}

Html devices_side_by_side(const std::vector<const ModelDigest*>& tunings) {
  if (tunings.size() == 1) return html("<p>It has been tuned for one target only.</p>");
  Html heading = html("<th class=text>best, ms");
  std::vector<double> totals;
  std::vector<const TaskDigest*> kernels;
  std::map<std::string, std::vector<double>> times;
  for (size_t column = 0; column < tunings.size(); ++column) {
    const ModelDigest& model = *tunings[column];
    heading += html("<th>{}<br>{}", describe(model.target),
                    fmt::to_string(fmt::join(model.devices, ", ")));
    totals.push_back(count_untuned(model) == 0 ? model.seconds() : 0);
    for (const TaskDigest& task : model.tasks) {
      if (!task.best) continue;
      const auto [row, is_new] = times.try_emplace(task.kernel, tunings.size());
      if (is_new) kernels.push_back(&task);
      row->second[column] = task.seconds();
    }
  }
  Html rows = comparison_row("all kernels", totals);
  for (const TaskDigest* task : kernels) rows += comparison_row(task->name, times[task->kernel]);
  return html(
      "{}<p>A dash marks what is not tuned there. Layouts and fusion depend on the target, so a "
      "kernel may exist on only some.</p>",
      table(heading, rows));
}

/// A row of its own beneath a kernel's, so that the figures keep their room.
Html layers_and_shapes(const TaskDigest& task) {
  Html details;
  for (const std::string& detail : {task.sources.summary, task.shapes}) {
    if (!detail.empty()) details += html("<small>{}</small>\n", detail);
  }
  return html("<tr class=details><td><td class=text colspan=10>{}\n", details);
}

Html time_table(const ModelDigest& model) {
  Html rows;
  for (size_t i = 0; i < model.tasks.size(); ++i) {
    const TaskDigest& task = model.tasks[i];
    rows += html("<tr class=task><td>{}<td class=text>{}", i + 1, task.name);
    if (!task.best) {
      rows += html("<td class=text colspan=9>not tuned\n{}", layers_and_shapes(task));
      continue;
    }
    const double seconds = task.best->seconds;
    rows += html(
        "<td class=bar><div style='width:{:.1f}%'></div><td>{:.1f}%<td>{}<td>{:.5g}<td>{}<td>{}"
        "<td>{}<td>{}<td>{}\n",
        100 * task.seconds() / model.tasks[0].seconds(), 100 * task.seconds() / model.seconds(),
        milliseconds(task.seconds()), task.calls, task.trials,
        milliseconds(seconds / task.best->ratio), milliseconds(seconds),
        speed_up(task.default_seconds(), task.seconds()),
        task.operations > 0 ? figure(task.operations / seconds / 1e9) : "–");
    rows += layers_and_shapes(task);
  }
  return html(
      "{}<p>The default and best times are those of one call, as in <code>hone tune</code>.</p>",
      table(html("<th><th class=text>kernel<th><th>share<th>all calls, ms<th>calls<th>trials"
                 "<th>default, ms<th>best, ms<th>speed-up<th>GFLOP/s"),
            rows));
}

/// The line that `hone tune` ends with.
Html whole_model(const ModelDigest& model) {
  static const std::map<std::string, std::string> outcomes{
      {"old", " <span class=bad>Compiling keeps the earlier schedules.</span>"},
      {"untuned", " <span class=bad>Compiling keeps the default schedules.</span>"}};
  Html lines;
  for (const StoredModel::Timing& timing : model.timings) {
    std::string sizes;
    for (const auto& [name, size] : timing.sizes) sizes += fmt::format(" {}={}", name, size);
    lines += html(
        "<p>The whole model{}, as the last tuning run timed it: {:.4g} ms untuned, {:.4g} ms "
        "before, {:.4g} ms now.{}</p>",
        sizes.empty() ? "" : " at" + sizes, timing.untuned_seconds * 1e3, timing.old_seconds * 1e3,
        timing.new_seconds * 1e3,
        Html{outcomes.contains(timing.kept) ? outcomes.at(timing.kept) : ""});
  }
  return lines;
}

Html failures(const ModelDigest& model) {
  if (model.failures.empty()) return html("<p>None of the {} trials failed.</p>", model.trials);
  Html causes;
  for (const auto& [cause, failed] : model.failures) {
    Html rows;
    for (const auto& [task, record, detail, setting] : failed.first) {
      rows +=
          html("<tr><td class=text>{}<td class='text message'>{}<td class=text><code>{}</code>\n",
               task, detail, setting.empty() ? "hone db replay " + abbreviated(record) : setting);
    }
    causes += html(
        "<details{}><summary><span class='{}'>{}</span>: {} of {} trials</summary>{}"
        "</details>",
        is_verdict(cause) ? " open" : "", is_verdict(cause) ? "bad" : "", to_string(cause),
        failed.count, model.trials,
        table(html("<th class=text>kernel<th class=text>what happened<th class=text>to repeat it"),
              rows));
  }
  return causes;
}

Html winning_schedules(const ModelDigest& model) {
  Html winners;
  for (const TaskDigest& task : model.tasks) {
    if (!task.best) continue;
    const std::string nodes = fmt::to_string(fmt::join(task.sources.nodes, "\n"));
    winners += html(
        "<details{}><summary>{} <small>{} ms a call, record <code>{}</code></small></summary>"
        "<div class=pair><div><pre>{}</pre>{}</div><pre>{}</pre></div></details>\n",
        winners.markup.empty() ? " open" : "", task.name, milliseconds(task.best->seconds),
        abbreviated(task.best->record), task.best->schedule,
        nodes.empty() ? Html() : html("<pre>{}</pre>", nodes), task.kernel);
  }
  return winners.markup.empty() ? html("<p>There are none yet.</p>") : winners;
}

Html part(std::string_view title, const Html& contents) {
  return html("<div><h4>{}</h4>{}</div>\n", title, contents);
}

Html problem_section(const ModelDigest& problem, size_t number) {
  Html parameters;
  Html winners;
  for (const TaskDigest& task : problem.tasks) {
    if (task.parameters) parameters += parameters_section(task);
    if (task.best) winners += html("<p>{}</p><pre>{}</pre>", task.name, task.best->schedule);
  }
  return html(
      "<section id=tuning-{}><h3>On {}</h3><p>Measured by {}.</p><div "
      "class=pair>{}{}</div>{}{}{}</section>\n",
      number, describe(problem.target), fmt::to_string(fmt::join(problem.devices, ", ")),
      part("Latency against tuning time", progress_figure(problem)),
      part("Best parameters", winners), part("Times", time_table(problem)), parameters,
      part("Failures by cause", failures(problem)));
}

Html tuning_section(const ModelDigest& model, size_t number) {
  if (model.is_problem()) return problem_section(model, number);
  return html(
      "<section id=tuning-{}><h3>On {}</h3><p>Measured by {}.</p>{}\n"
      "<div class=pair>{}{}</div>{}<div class=pair>{}{}</div>{}{}</section>\n",
      number, describe(model.target), fmt::to_string(fmt::join(model.devices, ", ")),
      whole_model(model), part("Latency against tuning time", progress_figure(model)),
      part("Kernels on the roofline", roofline_figure(model)),
      part("Where the time goes", time_table(model)),
      part("Predicted against measured: the analytic model",
           prediction_figure(model, &Prediction::analytic_seconds)),
      part("Predicted against measured: the learned model",
           prediction_figure(model, &Prediction::learned_seconds)),
      part("Failures by cause", failures(model)),
      part("Winning schedules", winning_schedules(model)));
}

Html body(const std::vector<ModelDigest>& models) {
  if (models.empty()) return html("<p>Nothing has been tuned yet; run <code>hone tune</code>.</p>");
  Html all = html(
      "<p>A model's time is the sum over its tuned kernels, each timed alone. "
      "<code>hone bench</code> times it whole.</p>{}",
      overview(models));
  std::set<std::string> done;
  for (const ModelDigest& first : models) {
    if (!done.insert(first.name).second) continue;
    std::vector<const ModelDigest*> tunings;
    Html sections;
    for (size_t i = 0; i < models.size(); ++i) {
      if (models[i].name != first.name) continue;
      tunings.push_back(&models[i]);
      for (const StoredMixes& mixes : models[i].mixes) sections += mixes_section(mixes);
      sections += tuning_section(models[i], i);
    }
    all += html("<h2>{}</h2>{}<h3>Devices side by side</h3>{}", first.name, sections,
                devices_side_by_side(tunings));
  }
  return all;
}

}  // namespace
}  // namespace page

std::string report_page(const std::vector<ModelDigest>& models,
                        const std::vector<BenchRecord>& history) {
  return page::html(R"(<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width, initial-scale=1">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<title>Hone tuning report</title>
<style>{}</style>
<h1>Hone tuning report</h1>
{}
{}
</html>
)",
                    page::Html{page::style_sheet}, page::body(models),
                    page::history_section(history))
      .markup;
}

}  // namespace hone
