#include "report/history_section.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "report/chart.h"
#include "session/base/text.h"
#include "session/model/dimension_sizes.h"

namespace hone::page {
namespace {

std::string date_of(const BenchRecord& record) {
  constexpr double last_second = 4e9;
  return fmt::format(
      "{:%Y-%m-%d %H:%M}",
      fmt::gmtime(static_cast<std::time_t>(std::clamp(record.time, 0.0, last_second))));
}

Html plot(const std::vector<BenchRecord>& runs) {
  std::vector<Position> medians;
  std::vector<Position> tails;
  for (const BenchRecord& run : runs) {
    const auto number = static_cast<double>(medians.size() + 1);
    medians.push_back({number, run.median_ms});
    tails.push_back({number, run.p99_ms});
  }
  // One wild tail must not flatten the medians.
  const double top = std::min(std::ranges::max(tails, {}, &Position::y).y,
                              2 * std::ranges::max(medians, {}, &Position::y).y);
  Chart chart(Scale::linear("run", std::max(medians.back().x, 2.0)),
              Scale::linear("latency, ms", top));
  chart.line(tails, "roof dashed");
  chart.line(medians, "curve");
  for (size_t i = 0; i < runs.size(); ++i)
    chart.dot(medians[i], 4, runs[i].is_regression ? "regression" : "kernel",
              fmt::format("{}: {} ms", date_of(runs[i]), figure(runs[i].median_ms)));
  return html(
      "<figure>{}<figcaption>The median, and dashed the 99th percentile. A red dot is a "
      "regression. Times of different runs include the machine's drift, and ratios do "
      "not.</figcaption></figure>",
      chart.draw());
}

Html table_of(const std::vector<BenchRecord>& runs) {
  Html rows;
  for (size_t i = runs.size(); i-- > 0;) {
    const BenchRecord& run = runs[i];
    rows += html("<tr><td>{}<td>{}<td class=text>{}<td>{}<td>{}<td class='text {}'>{}\n", i + 1,
                 date_of(run), run.label, figure(run.median_ms), figure(run.p99_ms),
                 run.is_regression ? "bad" : "",
                 run.against.empty() ? ""
                                     : fmt::format("{:.3f}× {}{}", run.ratio, run.against,
                                                   run.is_regression ? ", a regression" : ""));
  }
  return html(
      "<div class='table long'><table><thead><tr><th>run<th>UTC<th class=text>saved "
      "as<th>ms<th>99%, ms<th class=text>against</thead><tbody>{}</tbody></table></div>",
      rows);
}

}  // namespace

Html history_section(const std::vector<BenchRecord>& records) {
  std::map<std::tuple<std::string, Dimensions, std::string>, std::vector<BenchRecord>> series;
  for (const BenchRecord& record : records)
    series[{record.name, record.sizes, record.target}].push_back(record);
  Html all = records.empty() ? Html() : html("<h2 id=history>Benchmarks over time</h2>");
  for (const std::vector<BenchRecord>& runs : series | std::views::values) {
    all += html("<section><h3>{} {}</h3><p>On {}.</p><div class=narrow>{}</div>{}</section>\n",
                runs[0].name, to_text(runs[0].sizes), runs[0].target, plot(runs), table_of(runs));
  }
  return all;
}

}  // namespace hone::page
