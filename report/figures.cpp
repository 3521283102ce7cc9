#include "report/figures.h"

#include <algorithm>
#include <cmath>

#include "report/chart.h"
#include "session/base/text.h"

namespace hone::page {
namespace {

/// The slowest kernels carry their row's number on the roofline.
constexpr size_t numbered_kernels = 8;

Html captioned(const Chart& chart, const Html& caption) {
  return html("<figure>{}<figcaption>{}</figcaption></figure>", chart.draw(), caption);
}

bool has_rates(const TaskDigest& task) {
  return task.best && task.operations > 0 && task.bytes > 0;
}

/// Stands in for a device that cannot be measured from here.
Roofline best_reached(const ModelDigest& model) {
  Roofline roofline{.levels = {{}}};
  double& bandwidth = roofline.levels[0].bytes_per_second;
  for (const TaskDigest& task : model.tasks) {
    if (!has_rates(task)) continue;
    roofline.flops_per_second =
        std::max(roofline.flops_per_second, task.operations / task.best->seconds);
    bandwidth = std::max(bandwidth, task.bytes / task.best->seconds);
  }
  return roofline;
}

/// The higher roof of 8-bit products, in billions a second, if the model may reach for it.
std::optional<double> integer_peak(const ModelDigest& model, const Roofline& roofline) {
  if (roofline.integer_speedup == 1 || std::ranges::none_of(model.tasks, &TaskDigest::reads_bytes))
    return std::nullopt;
  return roofline.integer_speedup * roofline.flops_per_second / 1e9;
}

Html draw_roofs(const ModelDigest& model, const Roofline& roofline, Chart& chart) {
  const bool is_measured = model.roofline.has_value();
  const double peak = roofline.flops_per_second / 1e9;
  const double top = integer_peak(model, roofline).value_or(peak);
  const double first = chart.x().low;
  const double last = chart.x().high;
  double fastest = 0;
  Html slopes;
  for (size_t i = 0; i < roofline.levels.size(); ++i) {
    const double bandwidth = roofline.levels[i].bytes_per_second / 1e9;
    const bool is_memory = i + 1 == roofline.levels.size();
    const Position ridge{top / bandwidth, top};
    chart.line({{first, first * bandwidth}, ridge},
               is_memory && is_measured ? "roof" : "roof dashed");
    // Two levels may be as fast as each other, so the labels take turns at two places.
    const double entry = std::max(first, chart.y().low / bandwidth);
    const double x = entry * std::pow(ridge.x / entry, i % 2 == 0 ? 0 : 0.5);
    const std::string name = is_measured ? roofline.level_name(i) : "best reached";
    chart.label_along({x, x * bandwidth}, ridge,
                      fmt::format("{} {} GB/s", name, figure(bandwidth)));
    slopes += html(", {} GB/s{}", figure(bandwidth), is_measured ? " from " + name : "");
    fastest = std::max(fastest, bandwidth);
  }
  const auto draw_flat = [&](double rate, const std::string& text) {
    chart.line({{rate / fastest, rate}, {last, rate}}, is_measured ? "roof" : "roof dashed");
    chart.label_along({rate / fastest, rate}, {last, rate}, text);
  };
  draw_flat(peak, fmt::format("{} {} GFLOP/s", is_measured ? "f32" : "best reached", figure(peak)));
  if (top > peak) draw_flat(top, fmt::format("8-bit {} GOP/s", figure(top)));
  if (is_measured) return html("Measured for this report: {} GFLOP/s{}.", figure(peak), slopes);
  return html(
      "This device was not at hand, so the roof is only the best that these kernels reached: {} "
      "GFLOP/s{}. Make the report there, or with its <code>--key</code>, to measure it.",
      figure(peak), slopes);
}

/// The share of pairs of one task's trials, clearly apart in time, that were put in the right
/// order.
std::optional<double> ordered_share(const std::vector<Prediction>& all,
                                    double Prediction::* predicted) {
  double right = 0;
  double pairs = 0;
  for (const Prediction& fast : all) {
    for (const Prediction& slow : all) {
      if (fast.task != slow.task || slow.measured_seconds < 1.05 * fast.measured_seconds) continue;
      pairs += 1;
      if (fast.*predicted <= slow.*predicted) right += fast.*predicted < slow.*predicted ? 1 : 0.5;
    }
  }
  return pairs > 0 ? std::optional(right / pairs) : std::nullopt;
}

}  // namespace

Html progress_figure(const ModelDigest& model) {
  if (model.seconds() == 0) return html("<p>No schedule has been confirmed yet.</p>");
  std::vector<Position> steps;
  for (const auto [tuning_seconds, model_seconds] : model.progress) {
    if (!steps.empty()) steps.push_back({tuning_seconds, steps.back().y});
    steps.push_back({tuning_seconds, 1e3 * model_seconds});
  }
  Chart chart(Scale::linear("tuning time, s", steps.back().x),
              Scale::linear("latency, ms", std::ranges::max(steps, {}, &Position::y).y));
  chart.line({steps.front(), {chart.x().high, steps.front().y}}, "roof dashed");
  chart.label({chart.x().high, steps.front().y}, "default schedules");
  chart.line(steps, "curve");
  chart.dot(steps.back(), 4, "kernel", figure(steps.back().y) + " ms");
  return captioned(chart,
                   html("From {} ms to {} ms in {} s, as the sum of the kernels' best "
                        "confirmed times. Pauses between runs are left out.",
                        figure(steps.front().y), figure(steps.back().y), figure(steps.back().x)));
}

Html roofline_figure(const ModelDigest& model) {
  if (std::ranges::none_of(model.tasks, has_rates)) {
    return html("<p>No kernel that does arithmetic has been timed.</p>");
  }
  const auto position_of = [](const TaskDigest& task) {
    return Position{task.operations / task.bytes, task.operations / task.best->seconds / 1e9};
  };
  const Roofline roofline = model.roofline.value_or(best_reached(model));
  std::vector<double> intensities;
  const double peak = roofline.flops_per_second / 1e9;
  const double top = integer_peak(model, roofline).value_or(peak);
  // These leave room for the roofs' labels.
  std::vector<double> rates{1.5 * top, peak / 10};
  for (const Roofline::Level& level : roofline.levels) {
    intensities.push_back(1e9 * peak / level.bytes_per_second / 12);
    intensities.push_back(1e9 * top / level.bytes_per_second * 8);
  }
  for (const TaskDigest& task : model.tasks) {
    if (!has_rates(task)) continue;
    intensities.push_back(position_of(task).x);
    rates.push_back(position_of(task).y);
  }
  Chart chart(Scale::logarithmic("operations per byte", intensities),
              Scale::logarithmic("GFLOP/s", rates));
  const Html roofs = draw_roofs(model, roofline, chart);
  for (size_t i = model.tasks.size(); i-- > 0;) {
    const TaskDigest& task = model.tasks[i];
    if (!has_rates(task)) continue;
    const double share = task.seconds() / model.seconds();
    const Position position = position_of(task);
    chart.dot(position, std::max(i < numbered_kernels ? 7.0 : 2.5, 14 * std::sqrt(share)), "kernel",
              fmt::format("{}: {} GFLOP/s, {:.1f}% of the time", task.name, figure(position.y),
                          100 * share));
    if (i < numbered_kernels) chart.label(position, std::to_string(i + 1), "number");
  }
  return captioned(chart, html("{} Numbers are the table's rows. Operations are counted by a "
                               "kernel's definition, so Winograd can pass the roof.",
                               roofs));
}

Html prediction_figure(const ModelDigest& model, double Prediction::* predicted) {
  if (model.predictions.empty()) return html("<p>There are too few trials to tell.</p>");
  std::vector<double> times;
  for (const Prediction& each : model.predictions) {
    times.insert(times.end(), {1e3 * each.measured_seconds, 1e3 * each.analytic_seconds,
                               1e3 * each.learned_seconds});
  }
  Chart chart(Scale::logarithmic("measured, ms", times),
              Scale::logarithmic("predicted, ms", times));
  chart.line({{chart.x().low, chart.y().low}, {chart.x().high, chart.y().high}}, "roof dashed");
  for (const Prediction& each : model.predictions) {
    chart.dot({1e3 * each.measured_seconds, 1e3 * each.*predicted}, 2.5, "trial",
              model.tasks[each.task].name);
  }
  Html caption = html("{} of the later trials.", model.predictions.size());
  if (predicted == &Prediction::learned_seconds) caption += html(" It learned from earlier ones.");
  if (const std::optional<double> share = ordered_share(model.predictions, predicted)) {
    caption += html(
        " Of two schedules of a kernel that are over 5% apart, it picks the faster "
        "{:.0f}% of the time.",
        100 * *share);
  }
  return captioned(chart, caption);
}

}  // namespace hone::page
