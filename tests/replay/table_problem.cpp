#include "tests/replay/table_problem.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "session/problems/source/source_problem.h"
#include "tests/replay/drive.h"

namespace hone::replay {
namespace {

using Times = std::map<tuner::Point, double>;

/// A user's problem, with a table in place of its constraints.
class TableProblem final : public source::SourceProblem {
 public:
  explicit TableProblem(const nlohmann::json& table)
      : SourceProblem({.kernel = std::string(source::task_prefix) +
                                 nlohmann::json{{"function", "table"},
                                                {"parameters", table.at("parameters")},
                                                {"constraints", nlohmann::json::array()}}
                                     .dump()},
                      TrialTask()),
        first_(nearest_point(table.at("first"))) {
    for (const auto& [setting, time] : table.at("times").items())
      times_[nearest_point(setting)] = time.is_null() ? INFINITY : time.get<double>();
  }

  bool allows(const tuner::Point& point) const override { return times_.contains(point); }
  std::vector<tuner::Point> starting_points() const override { return {first_}; }

  double ratio_of(const std::string& setting) const {
    return times_.at(nearest_point(setting)) / times_.at(first_);
  }
  double best_ratio() const {
    return std::ranges::min(times_ | std::views::values) / times_.at(first_);
  }

 private:
  tuner::Point first_;
  Times times_;
};

}  // namespace

std::vector<int> trials_on_table(const std::filesystem::path& file, int seeds, int most) {
  const auto problem = std::make_shared<TableProblem>(parse_json(read_file(file)));
  const auto ratios = [&](const TrialBatch& batch) {
    std::vector<std::optional<double>> found;
    for (const TrialCode& candidate : batch.candidates) {
      const double ratio = problem->ratio_of(candidate.schedule);
      found.push_back(std::isfinite(ratio) ? std::optional(ratio) : std::nullopt);
    }
    return found;
  };
  std::vector<int> needed;
  for (int seed = 0; seed < seeds; ++seed) {
    const tuner::TunerOptions options{.seed = static_cast<uint64_t>(seed), .trials = most};
    needed.push_back(
        static_cast<int>(drive(problem, options, ratios, 1.03 * problem->best_ratio()).size()));
  }
  return needed;
}

}  // namespace hone::replay
