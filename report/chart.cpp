#include "report/chart.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace hone::page {
namespace {

// The plot and its margins, in the picture's units.
constexpr double width = 450;
constexpr double height = 250;
constexpr double left = 62;
constexpr double top = 10;
constexpr double right = 18;
constexpr double bottom = 44;

double fraction(const Scale& scale, double value) {
  return scale.is_logarithmic ? std::log(value / scale.low) / std::log(scale.high / scale.low)
                              : (value - scale.low) / (scale.high - scale.low);
}

std::vector<double> ticks_of(const Scale& scale) {
  std::vector<double> ticks;
  if (!scale.is_logarithmic) {
    const double unit = std::pow(10, std::floor(std::log10(scale.high / 2)));
    const double step = unit * (scale.high > 14 * unit ? 5 : scale.high > 7 * unit ? 2 : 1);
    for (int i = 0; i * step <= scale.high; ++i) ticks.push_back(i * step);
    return ticks;
  }
  const bool is_short = scale.high < 500 * scale.low;
  for (int power = static_cast<int>(std::floor(std::log10(scale.low)));
       std::pow(10, power) <= scale.high; ++power) {
    for (const double multiple : {1, 2, 5}) {
      const double tick = multiple * std::pow(10, power);
      const bool is_inside = tick >= scale.low && tick <= scale.high;
      if (is_inside && (is_short || multiple == 1)) ticks.push_back(tick);
    }
  }
  return ticks;
}

}  // namespace

Scale Scale::linear(std::string title, double most) {
  return {std::move(title), 0, most > 0 ? 1.08 * most : 1};
}

Scale Scale::logarithmic(std::string title, const std::vector<double>& values) {
  constexpr double room = 1.7;
  const auto [low, high] = std::ranges::minmax(values);
  return {std::move(title), low / room, high * room, true};
}

Position Chart::on_paper(Position position) const {
  return {width * fraction(x_, position.x), height * (1 - fraction(y_, position.y))};
}

void Chart::line(const std::vector<Position>& positions, std::string_view style) {
  Html points;
  for (const Position position : positions) {
    points += html("{:.1f},{:.1f} ", on_paper(position).x, on_paper(position).y);
  }
  marks_ += html(R"(<polyline class="{}" points="{}"/>)", style, points);
}

void Chart::dot(Position position, double radius, std::string_view style,
                std::string_view tooltip) {
  marks_ +=
      html(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{:.1f}"><title>{}</title></circle>)",
           style, on_paper(position).x, on_paper(position).y, radius, tooltip);
}

void Chart::label(Position position, std::string_view text, std::string_view style) {
  if (style.empty()) style = on_paper(position).x > width / 2 ? "end" : "start";
  marks_ += html(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", style, on_paper(position).x,
                 on_paper(position).y - 5, text);
}

void Chart::label_along(Position from, Position towards, std::string_view text) {
  const Position start = on_paper(from);
  const Position end = on_paper(towards);
  const double degrees = std::atan2(end.y - start.y, end.x - start.x) * 180 / std::numbers::pi;
  marks_ += html(R"~(<text class="along" transform="translate({:.1f} {:.1f}) rotate({:.1f})" )~"
                 R"(x="6" y="-4">{}</text>)",
                 start.x, start.y, degrees, text);
}

Html Chart::draw() const {
  Html axes;
  for (const double tick : ticks_of(x_)) {
    axes += html(R"(<path class="grid" d="M{0:.1f} {1}v{2}"/>)"
                 R"(<text class="middle" x="{0:.1f}" y="{3}">{4:g}</text>)",
                 left + width * fraction(x_, tick), top, height, top + height + 16, tick);
  }
  for (const double tick : ticks_of(y_)) {
    axes += html(R"(<path class="grid" d="M{1} {0:.1f}h{2}"/>)"
                 R"(<text class="end" x="{3}" y="{0:.1f}" dy="4">{4:g}</text>)",
                 top + height * (1 - fraction(y_, tick)), left, width, left - 6, tick);
  }
  axes += html(R"(<text class="middle" x="{}" y="{}">{}</text>)", left + width / 2,
               top + height + 36, x_.title);
  axes += html(R"~(<text class="middle" transform="translate(12 {}) rotate(-90)">{}</text>)~",
               top + height / 2, y_.title);
  return html(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">{})"
              R"(<svg x="{}" y="{}" width="{}" height="{}">{}</svg></svg>)",
              left + width + right, top + height + bottom, y_.title, x_.title, axes, left, top,
              width, height, marks_);
}

}  // namespace hone::page
