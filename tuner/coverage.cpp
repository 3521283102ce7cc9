#include "tuner/coverage.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

namespace hone::tuner {

Coverage::Coverage(std::span<const Family> families) {
  std::map<std::pair<std::string_view, std::string_view>, size_t> by_name;
  for (const Family& family : families) {
    auto& choices = slots_.emplace_back();
    for (const Choice& choice : family.choices) {
      std::vector<size_t>& options = choices.emplace_back();
      for (const std::string& option : choice.options)
        options.push_back(by_name.try_emplace({choice.name, option}, by_name.size()).first->second);
    }
  }
  uses_.resize(by_name.size());
}

void Coverage::add(const Point& point) {
  for (size_t i = 0; i < point.options.size(); ++i)
    ++uses_[slots_[point.family][i][point.options[i]]];
}

double Coverage::novelty(const Point& point) const {
  double most = 0;
  for (size_t i = 0; i < point.options.size(); ++i)
    most = std::max(most, 1.0 / (1 + uses_[slots_[point.family][i][point.options[i]]]));
  return most;
}

}  // namespace hone::tuner
