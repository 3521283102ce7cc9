#include "report/mixes_section.h"

#include <algorithm>

#include "report/chart.h"
#include "runtime/target/json.h"
#include "session/base/text.h"
#include "session/planning/mixes.h"

namespace hone::page {
namespace {

/// In order of error. `f32` has no place on a logarithmic axis, so it is a line.
std::vector<Mix> narrow_mixes(const StoredMixes& stored) {
  std::vector<Mix> mixes = stored.mixes;
  std::erase_if(mixes, [](const Mix& mix) { return mix.least_budget == 0; });
  std::ranges::sort(mixes, {}, &Mix::error);
  return mixes;
}

Html speed_against_error(const StoredMixes& stored, const Mix& chosen) {
  const std::vector<Mix> mixes = narrow_mixes(stored);
  std::vector<double> errors{stored.budget};
  for (const Mix& mix : mixes) errors.push_back(mix.error);
  const double fastest = std::ranges::max(stored.mixes, {}, &Mix::speedup).speedup;
  Chart chart(Scale::logarithmic("relative L2 error", errors),
              Scale::linear("speed-up over untuned f32", fastest));
  const Position left{chart.x().low, 1};
  const Position right{chart.x().high, 1};
  chart.line({left, right}, "roof");
  chart.label_along(left, right, "f32");
  chart.line({{stored.budget, 0}, {stored.budget, chart.y().high}}, "roof dashed");
  chart.label({stored.budget, 0}, fmt::format("budget {:g}", stored.budget));
  for (const Mix& mix : mixes) {
    const bool is_chosen = mix.chosen == chosen.chosen;
    chart.dot(
        {mix.error, mix.speedup}, is_chosen ? 6 : 4, is_chosen ? "kernel" : "trial",
        fmt::format("{}: {:.2f}x, error {:.2g}", describe(stored, mix), mix.speedup, mix.error));
    if (is_chosen) chart.label({mix.error, mix.speedup}, "chosen");
  }
  return html(
      "<figure>{}<figcaption>Each dot is a mix of precisions, measured on the samples. A mix must "
      "be a margin short of the budget. Only the chosen one may have been tuned.</figcaption>"
      "</figure>",
      chart.draw());
}

Html wide_table(const std::vector<WideLayer>& layers) {
  if (layers.empty())
    return html("<p>None: each layer runs in the fastest type that was measured for it.</p>");
  Html rows;
  for (const WideLayer& layer : layers) {
    rows += html("<tr><td class=text>{}<td>{}<td>{}<td>{:.1f}%\n", printable(layer.label),
                 layer.alternative, layer.fastest, 100 * layer.loss);
  }
  return html(
      "<div class='table long'><table><thead><tr><th class=text>layer<th>runs in<th>is fastest in"
      "<th>costs, of the f32 time</thead><tbody>{}</tbody></table></div>",
      rows);
}

}  // namespace

Html mixes_section(const StoredMixes& stored) {
  const Mix* chosen = fastest_within(stored, stored.budget, parse_precision(stored.precision));
  if (chosen == nullptr) return {};
  return html(
      "<section><h3>Precision on {}</h3><p>Within an error of {:g}: {}. The error is {:.2g}, and "
      "the model is {:.2f} times as fast as untuned in f32.{}</p><div class=pair>"
      "<div><h4>Speed against error</h4>{}</div><div><h4>Layers that had to stay wide</h4>{}</div>"
      "</div></section>\n",
      describe(stored.target), stored.budget, describe(stored, *chosen), chosen->error,
      chosen->speedup,
      stored.has_searched(stored.budget, stored.precision)
          ? ""
          : " The search was cut short, so a longer run may find a faster mix.",
      speed_against_error(stored, *chosen), wide_table(wide_layers(stored, *chosen)));
}

}  // namespace hone::page
