// What the scripts in bench/ call to record timings, to train the prior, and to replay searches.

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/error.h"
#include "session/problems/kinds.h"
#include "tests/replay/judge.h"
#include "tests/replay/record.h"
#include "tests/replay/table_problem.h"
#include "tests/replay/train.h"

namespace hone::replay {
namespace {

using Words = std::span<const std::string>;

void record(const std::string& file, Words names, decltype(record_searches) record_task) {
  TrialRunner runner(build_trial);
  Recording recording = read_recording(file);
  for (RecordedTask& task : recording) {
    if (std::ranges::count(names, task.key.name) == 0) continue;
    record_task(task, runner);
    write_recording(file, recording);
    fmt::print(stderr, "{}: {} schedules\n", task.key.name, task.ratios.size());
  }
}

void train(Words files) {
  std::vector<Observations> tasks;
  for (const std::string& file : files) {
    for (const RecordedTask& task : read_recording(file)) tasks.push_back(observe(task));
  }
  fmt::print("{}", train_prior(tasks));
}

void judge(const std::string& file, Unseen unseen, int seeds) {
  const Recording recording = read_recording(file);
  Replays replays;
  for (int fold = 0; fold < folds; ++fold) replay_fold(recording, unseen, fold, seeds, replays);
  fmt::print(
      R"({{"tasks": {}, "most": {}, "analytic": [{}], "without_prior": [{}], "guided": [{}]}})",
      replays.tasks, most_trials, fmt::join(replays.analytic, ", "),
      fmt::join(replays.without_prior, ", "), fmt::join(replays.guided, ", "));
}

void run(Words words) {
  const std::string verb = words.size() < 2 ? "" : words[0];
  if (verb == "search") return record(words[1], words.subspan(2), record_searches);
  if (verb == "random") return record(words[1], words.subspan(2), record_at_random);
  if (verb == "table" && words.size() == 4)
    return fmt::print(
        "[{}]",
        fmt::join(trials_on_table(words[1], std::stoi(words[2]), std::stoi(words[3])), ", "));
  if (verb == "train") return train(words.subspan(1));
  if (verb == "judge" && words.size() == 4)
    return judge(words[1], words[2] == "kind" ? Unseen::kind : Unseen::task, std::stoi(words[3]));
  throw InputError(
      "usage: replay search|random FILE TASK... | train FILE... | "
      "judge FILE task|kind SEEDS | table FILE SEEDS TRIALS");
}

}  // namespace
}  // namespace hone::replay

int main(int argc, char** argv) try {
  hone::replay::run(std::vector<std::string>(argv + 1, argv + argc));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputs("\n", stderr);
  return 2;
}
