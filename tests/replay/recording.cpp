#include "tests/replay/recording.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <memory>
#include <ranges>
#include <sstream>

#include "compiler/kernel/canonical.h"
#include "compiler/kernel/text.h"
#include "runtime/base/error.h"
#include "runtime/base/json.h"
#include "runtime/target/json.h"

namespace hone::replay {
namespace {

using GzipFile = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

std::string read_text(const std::filesystem::path& file) {
  const GzipFile input(gzopen(file.c_str(), "rb"), gzclose);
  std::string text;
  std::array<char, 1 << 16> buffer{};
  int count = -1;
  while (input && (count = gzread(input.get(), buffer.data(), buffer.size())) > 0)
    text.append(buffer.data(), count);
  if (count < 0) throw InputError("cannot read {}", file.string());
  return text;
}

}  // namespace

double RecordedTask::best_ratio() const { return std::ranges::min(ratios | std::views::values); }

Recording read_recording(const std::filesystem::path& file) try {
  const nlohmann::json json = parse_json(read_text(file));
  Target target = parse_target(json.at("target").dump());
  Recording recording;
  for (const nlohmann::json& task : json.at("tasks")) {
    target.threads = task.at("threads");
    recording.push_back(
        {task.at("kind"),
         {.name = task.at("name"),
          .kernel = canonical_text(parse_kernel(task.at("kernel").get<std::string>())),
          .target = target,
          .conditions = task.at("conditions")},
         task.at("ratios")});
  }
  return recording;
} catch (const nlohmann::json::exception& error) {
  throw InputError("{} is not a recording: {}", file.string(), error.what());
}

void write_recording(const std::filesystem::path& file, const Recording& recording) {
  Target target = recording.at(0).key.target;
  target.threads = 1;
  nlohmann::json json{{"target", parse_json(to_json(target))}};
  for (auto [kind, key, ratios] : recording) {
    for (auto& [schedule, ratio] : ratios) ratio = std::round(1000 * ratio) / 1000;
    json["tasks"].push_back({{"name", key.name},
                             {"kind", kind},
                             {"kernel", key.kernel},
                             {"threads", key.target.threads},
                             {"conditions", key.conditions},
                             {"ratios", ratios}});
  }
  GzipFile output(gzopen(file.c_str(), "wb9"), gzclose);
  if (!output || gzputs(output.get(), (json.dump(1) + "\n").c_str()) < 0 ||
      gzclose(output.release()) != Z_OK) {
    throw Error("cannot write {}", file.string());
  }
}

std::string in_one_line(const std::string& schedule) {
  std::istringstream text(schedule);
  const std::vector<std::string> words(std::istream_iterator<std::string>(text), {});
  return fmt::to_string(fmt::join(words, " "));
}

}  // namespace hone::replay
