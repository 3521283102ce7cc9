#include "compiler/schedule/choices.h"

#include "runtime/base/error.h"

namespace hone {

Knob<int64_t> ChoiceList::add_numbers(std::string name, std::vector<int64_t> values,
                                      Guesses guesses) {
  const auto describe = [](int64_t value) { return std::to_string(value); };
  return add(std::move(name), std::move(values), describe, guesses);
}

Knob<bool> ChoiceList::add_flag(std::string name, std::string no, std::string yes, bool guess) {
  return add_knob<bool>(std::move(name), {false, true}, {std::move(no), std::move(yes)},
                        {guess, guess});
}

Knob<bool> ChoiceList::add_order(std::string name) {
  return add_knob<bool>(std::move(name), {false, true}, {"rows", "columns"}, {.turned = 1});
}

void ChoiceList::add_choice(Choice choice, Guesses guesses) {
  const size_t count = choice.options.size();
  if (count == 1) return;
  HONE_CHECK(guesses.large < count && guesses.small < count && guesses.turned < count);
  choices_.push_back(std::move(choice));
  guesses_[0].push_back(guesses.large);
  guesses_[1].push_back(guesses.small);
  guesses_[2].push_back(guesses.turned);
}

ScoredSelection descend(const ChoiceList& list, Selection start, const SelectionScore& score) {
  int rounds = 3;
  ScoredSelection best{score(start), std::move(start)};
  for (bool improved = true; improved && best.score > 0 && rounds-- > 0;) {
    improved = false;
    for (size_t choice = 0; choice < list.choices().size(); ++choice) {
      Selection trial = best.selection;
      for (size_t option = 0; option < list.choices()[choice].options.size(); ++option) {
        trial[choice] = option;
        const double value = trial == best.selection ? best.score : score(trial);
        if (value >= best.score) continue;
        best = {value, trial};
        improved = true;
      }
    }
  }
  return best;
}

ScoredSelection descend_from_guesses(const ChoiceList& list, const SelectionScore& score) {
  const auto& [large, small, turned] = list.guesses();
  ScoredSelection best = descend(list, large, score);
  for (const Selection& start : {small, turned}) {
    if (start == large || best.score == 0) continue;
    if (ScoredSelection found = descend(list, start, score); found.score < best.score)
      best = std::move(found);
  }
  return best;
}

}  // namespace hone
