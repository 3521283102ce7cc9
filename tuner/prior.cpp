#include "tuner/prior.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "runtime/base/error.h"

namespace hone::tuner {
namespace {

float read_number(std::string_view text) {
  float number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    throw InputError("the prior has \"{}\" where a number belongs", text);
  return number;
}

}  // namespace

Prior::Prior(std::string_view text, std::span<const std::string> features) {
  for (std::istringstream words{std::string(text)}; !(words >> std::ws).eof();) {
    roots_.push_back(static_cast<uint32_t>(nodes_.size()));
    read_tree(words, features);
  }
}

void Prior::read_tree(std::istream& words, std::span<const std::string> features) {
  std::string word;
  words >> word;
  const size_t sign = word.find('<');
  if (sign == std::string::npos) return nodes_.push_back({read_number(word)});
  const std::string name = word.substr(0, sign);
  const auto feature = std::ranges::find(features, name);
  if (feature == features.end()) throw InputError("the prior tests {}, which is no feature", name);
  const size_t test = nodes_.size();
  nodes_.push_back(
      {read_number(word.substr(sign + 1)), static_cast<uint32_t>(feature - features.begin())});
  read_tree(words, features);
  nodes_[test].otherwise = static_cast<uint32_t>(nodes_.size());
  read_tree(words, features);
}

double Prior::correction(std::span<const float> features) const {
  double sum = 0;
  for (uint32_t at : roots_) {
    while (nodes_[at].otherwise != 0)
      at = features[nodes_[at].feature] < nodes_[at].value ? at + 1 : nodes_[at].otherwise;
    sum += nodes_[at].value;
  }
  return sum;
}

}  // namespace hone::tuner
