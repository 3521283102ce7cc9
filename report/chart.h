#pragma once

#include <string>
#include <vector>

#include "report/html.h"

namespace hone::page {

struct Scale {
  /// From 0 to a little above `most`.
  static Scale linear(std::string title, double most);
  /// Covers the values, which are positive, with some room.
  static Scale logarithmic(std::string title, const std::vector<double>& values);

  std::string title;
  double low = 0;
  double high = 1;
  bool is_logarithmic = false;
};

struct Position {
  double x = 0;
  double y = 0;
};

/// An SVG picture with two axes. `style` names a class of the page's style sheet.
class Chart {
 public:
  Chart(Scale x, Scale y) : x_(std::move(x)), y_(std::move(y)) {}

  const Scale& x() const { return x_; }
  const Scale& y() const { return y_; }

  /// What lies outside the axes is cut off.
  void line(const std::vector<Position>& positions, std::string_view style);
  void dot(Position position, double radius, std::string_view style, std::string_view tooltip);
  /// The text sits above the position. By `style`, it is centred there ("middle"), or ends there
  /// ("end"). By default it runs towards the middle of the picture, so that no edge cuts it.
  void label(Position position, std::string_view text, std::string_view style = {});
  /// Text that lies along a line, such as a roof or a limit. It starts at `from`.
  void label_along(Position from, Position towards, std::string_view text);

  Html draw() const;

 private:
  Position on_paper(Position position) const;

  Scale x_;
  Scale y_;
  Html marks_;
};

}  // namespace hone::page
