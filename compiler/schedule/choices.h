#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

/// How every back end lists the choices of a family, and reads them back:
///
///     const Knob<int64_t> unroll = choices.add_numbers("y: unroll", {1, 2, 4});
///     ...
///     loops.push_back({"r", unroll(selection)});
namespace hone {

/// One decision. Where options have a natural order, neighbours in the list are alike.
struct Choice {
  std::string name;
  std::vector<std::string> options;
};

/// For each choice of a list, the number of one of its options.
using Selection = std::vector<size_t>;

/// The values of one choice. A knob with one value is fixed, and is no choice.
template <typename T>
class Knob {
 public:
  Knob() : Knob(T{}) {}
  explicit Knob(T fixed) : values_{std::move(fixed)} {}

  typename std::vector<T>::const_reference operator()(const Selection& selection) const {
    return values_.at(values_.size() == 1 ? 0 : selection.at(choice_));
  }

 private:
  friend class ChoiceList;

  size_t choice_ = 0;
  std::vector<T> values_;
};

/// The options from which the analytic model starts its searches, by number.
struct Guesses {
  size_t large = 0;  ///< For large tiles and pieces.
  size_t small = 0;
  size_t turned = large;  ///< For large tiles, with the loops in the other order.
};

/// The choices of one family. They must be independent: every selection gives a legal schedule.
class ChoiceList {
 public:
  /// `describe` gives a value's text. There must be at least one value.
  template <typename T, typename Describe>
  Knob<T> add(std::string name, std::vector<T> values, Describe describe, Guesses guesses = {}) {
    std::vector<std::string> texts;
    for (const T& value : values) texts.push_back(std::invoke(describe, value));
    return add_knob(std::move(name), std::move(values), std::move(texts), guesses);
  }

  /// Takes each option's text and value.
  template <typename T>
  Knob<T> add_named(std::string name, const std::vector<std::pair<std::string, T>>& options,
                    Guesses guesses = {}) {
    std::vector<std::string> texts;
    std::vector<T> values;
    for (const auto& [text, value] : options) {
      texts.push_back(text);
      values.push_back(value);
    }
    return add_knob(std::move(name), std::move(values), std::move(texts), guesses);
  }

  Knob<int64_t> add_numbers(std::string name, std::vector<int64_t> values, Guesses guesses = {});

  /// The options are `no`, then `yes`.
  Knob<bool> add_flag(std::string name, std::string no, std::string yes, bool guess = false);

  const std::vector<Choice>& choices() const { return choices_; }

  /// The options are `rows`, then `columns`, which is the turned guess.
  Knob<bool> add_order(std::string name);

  /// The large guess of every choice, then the small one and the turned one.
  const std::array<Selection, 3>& guesses() const { return guesses_; }

 private:
  template <typename T>
  Knob<T> add_knob(std::string name, std::vector<T> values, std::vector<std::string> texts,
                   Guesses guesses) {
    Knob<T> knob;
    knob.choice_ = choices_.size();
    knob.values_ = std::move(values);
    add_choice({std::move(name), std::move(texts)}, guesses);
    return knob;
  }

  void add_choice(Choice choice, Guesses guesses);

  std::vector<Choice> choices_;
  std::array<Selection, 3> guesses_;
};

/// Lower is better, and 0 is the least.
using SelectionScore = std::function<double(const Selection&)>;

struct ScoredSelection {
  double score = 0;
  Selection selection;
};

/// Changes one choice at a time to its best option, for a few rounds.
ScoredSelection descend(const ChoiceList& list, Selection start, const SelectionScore& score);

/// The best of the descents from the list's guesses.
ScoredSelection descend_from_guesses(const ChoiceList& list, const SelectionScore& score);

}  // namespace hone
