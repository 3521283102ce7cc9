#include "report/parameters_section.h"

namespace hone::page {
namespace {

Html value_row(const ParameterEffect::Value& value) {
  const Html counts =
      html("<td>{}<td class='{}'>{}", value.trials, value.failed > 0 ? "bad" : "", value.failed);
  if (!value.least_ratio) return html("<tr><td class=text>{}<td><td>–{}\n", value.text, counts);
  return html(
      "<tr class='{}'><td class=text>{}<td class='bar wide'><div "
      "style='width:{:.1f}%'></div><td>{:.2f}×{}\n",
      *value.least_ratio == 1 ? "fastest" : "", value.text, 100 / *value.least_ratio,
      *value.least_ratio, counts);
}

}  // namespace

Html parameters_section(const TaskDigest& task) {
  Html tables;
  for (const ParameterEffect& effect : task.parameters.value()) {
    Html rows;
    for (const ParameterEffect::Value& value : effect.values) rows += value_row(value);
    tables += html(
        "<div><p><b>{}</b>: its worst value costs {:.0f}%.</p><div class='table "
        "long'><table><thead><tr><th class=text>value<th "
        "class=text>speed<th>time<th>trials<th>failed</thead><tbody>{}</tbody></table></div></"
        "div>\n",
        effect.name, 100 * (effect.spread() - 1), rows);
  }
  return html(
      "<h4>How each parameter of {} matters</h4><p>Each row is the fastest setting that has that "
      "value, against the fastest of all. A value with few trials may be better than it "
      "looks.</p><div class=pair>{}</div>\n",
      task.name, tables);
}

}  // namespace hone::page
