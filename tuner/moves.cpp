#include "tuner/moves.h"

#include <algorithm>

namespace hone::tuner {

size_t pick(size_t count, Random& random) { return static_cast<size_t>(random() % count); }

Point random_point_in(std::span<const Family> families, size_t family, Random& random) {
  Point point{.family = family};
  for (const Choice& choice : families[family].choices) {
    point.options.push_back(pick(choice.options.size(), random));
  }
  return point;
}

Point random_point(std::span<const Family> families, Random& random) {
  std::vector<double> sizes;
  for (const Family& family : families) {
    double& size = sizes.emplace_back(1);
    for (const Choice& choice : family.choices) size *= static_cast<double>(choice.options.size());
  }
  std::discrete_distribution<size_t> by_size(sizes.begin(), sizes.end());
  return random_point_in(families, by_size(random), random);
}

Point mutate(std::span<const Family> families, Point point, Random& random) {
  const std::vector<Choice>& choices = families[point.family].choices;
  std::vector<size_t> open;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (choices[i].options.size() > 1) open.push_back(i);
  }
  if (open.empty()) return point;
  do {
    const size_t choice = open[pick(open.size(), random)];
    const size_t count = choices[choice].options.size();
    size_t& option = point.options[choice];
    if (pick(2, random) == 0) {
      option = (option + 1 + pick(count - 1, random)) % count;
    } else if (option == 0 || (option + 1 < count && pick(2, random) == 0)) {
      ++option;
    } else {
      --option;
    }
  } while (pick(5, random) < 2);
  return point;
}

Point translate(std::span<const Family> families, const Point& point, Point fallback) {
  const std::vector<Choice>& from = families[point.family].choices;
  const std::vector<Choice>& to = families[fallback.family].choices;
  for (size_t i = 0; i < to.size(); ++i) {
    for (size_t j = 0; j < from.size(); ++j) {
      if (from[j].name != to[i].name) continue;
      const std::vector<std::string>& options = to[i].options;
      const auto same =
          std::find(options.begin(), options.end(), from[j].options[point.options[j]]);
      if (same != options.end()) fallback.options[i] = static_cast<size_t>(same - options.begin());
    }
  }
  return fallback;
}

Point cross(std::span<const Family> families, Point first, const Point& second, Random& random) {
  const Point other = first.family == second.family ? second : translate(families, second, first);
  for (size_t i = 0; i < first.options.size(); ++i) {
    if (pick(2, random) == 0) first.options[i] = other.options[i];
  }
  return first;
}

}  // namespace hone::tuner
