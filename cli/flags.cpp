#include "cli/flags.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone::cli {
namespace {

using NamedSizes = std::pair<std::string, std::vector<int64_t>>;

std::optional<NamedSizes> parse_named_sizes(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size()) return std::nullopt;
  NamedSizes named{text.substr(0, equals), {}};
  std::istringstream list(text.substr(equals + 1));
  for (std::string item; std::getline(list >> std::ws, item, ',');) {
    int64_t& size = named.second.emplace_back(-1);
    const char* end = item.data() + item.size();
    if (std::from_chars(item.data(), end, size).ptr != end || size < 0) return std::nullopt;
  }
  return named.second.empty() ? std::nullopt : std::optional(named);
}

/// Lists that are linked go in step, and a single size goes with each of the others'.
DimensionSizes parse_dim(const std::string& dim) {
  const auto malformed = [&] {
    return InputError("--dim takes NAME=N[,N...], or several joined by colons, not {}", dim);
  };
  std::vector<NamedSizes> links;
  size_t count = 0;
  std::istringstream parts(dim);
  for (std::string part; std::getline(parts >> std::ws, part, ':');) {
    const std::optional<NamedSizes> named = parse_named_sizes(part);
    if (!named) throw malformed();
    count = std::max(count, links.emplace_back(*named).second.size());
  }
  if (count == 0) throw malformed();
  DimensionSizes entries(count);
  for (const auto& [name, sizes] : links) {
    if (sizes.size() != 1 && sizes.size() != count)
      throw InputError("--dim {}: lists that go together must be equally long", dim);
    for (size_t i = 0; i < count; ++i) {
      if (!entries[i].emplace(name, sizes[i % sizes.size()]).second)
        throw InputError("--dim {} names {} twice", dim, name);
    }
  }
  return entries;
}

}  // namespace

void add_json_flag(Command command, bool& json) {
  command.flag("--json", json, "Write one JSON document to standard output");
}

void add_database_flag(Command command, std::filesystem::path& database) {
  command.option("--db", "FILE", database, "The tuning database; by default, $HONE_DB or your own");
}

void add_token_flag(Command command, std::filesystem::path& token_file) {
  command.option("--token-file", "FILE", token_file,
                 "The fleet's secret; by default, $HONE_TOKEN_FILE or your own");
}

void add_tracker_flags(Command command, FleetRequest& request) {
  command
      .option("--tracker", "HOST:PORT", request.tracker,
              "Share results and devices through this tracker")
      .from_environment("HONE_TRACKER");
  command.option("--key", "KEY", request.key, "Use this pool of the tracker's devices");
  add_token_flag(command, request.token_file);
  request.notify = [last = std::make_shared<std::string>()](const std::string& text) {
    if (std::exchange(*last, text) != text) fmt::print(stderr, "{}\n", text);
  };
}

void add_priority_flag(Command command, FleetRequest& request) {
  command.option("--priority", "N", request.priority,
                 "Jobs with a higher one go first; by default, 0");
}

void add_target_flags(Command command, TargetRequest& request) {
  command.option("--target", "T", request.name,
                 "cpu, cuda, opencl, vulkan, hip or a plug-in (this machine), a remembered key, a "
                 "file from `hone target --json`, or a description such as "
                 "aarch64-linux-gnu:cortex-a76");
  command
      .option("--threads", "N", request.threads, "Threads that kernels use; by default, one a core")
      .between(1, limits::threads);
  command.plugin_option();
  add_database_flag(command, request.database);
  add_tracker_flags(command, request.fleet);
  add_priority_flag(command, request.fleet);
}

void CompileFlags::add_to(Command command) {
  add_target_flags(command, target_);
  add_dim_flag(command, dims_);
  command.flag("--untuned", untuned_, "Use the default schedules, whatever the database holds");
  command.flag("--no-winograd", no_winograd_, "Compute convolutions directly");
  narrowing_.add_to(command);
}

CompileOptions CompileFlags::options() const {
  return narrowing_.applied_to({.target = target_,
                                .sizes = parse_dims(dims_),
                                .untuned = untuned_,
                                .accuracy = no_winograd_ ? Accuracy::reorders : Accuracy::guarded});
}

void NarrowingFlags::add_to(Command command) {
  command.option("--precision", "TYPE", precision_,
                 "Let f32 products narrow to bf16, f16 or tf32, wherever that is faster");
  command.option("--max-error", "ERROR", max_error_,
                 "Use the fastest mix of precisions that is measured within this relative error");
}

CompileOptions NarrowingFlags::applied_to(CompileOptions options) const {
  options.precision = parse_precision(precision_);
  options.max_error = max_error_;
  return options;
}

void add_dim_flag(Command command, std::vector<std::string>& dims) {
  command.option("--dim", "NAME=N[,N...]", dims,
                 "Sizes of a symbolic dimension; a=1:b=512 gives sizes that go together");
}

DimensionSizes parse_dims(const std::vector<std::string>& dims) {
  DimensionSizes sizes;
  for (const std::string& dim : dims) std::ranges::copy(parse_dim(dim), std::back_inserter(sizes));
  return sizes;
}

rpc::Generation parse_generation(const std::string& text) {
  if (text.empty()) return {};
  const std::vector<int64_t> counts = parse_named_sizes("n=" + text).value_or(NamedSizes()).second;
  if (counts.size() != 2 || std::ranges::min(counts) < 1) {
    throw InputError(
        "--generate takes the prompt's tokens and the new ones, such as 512,128, and not {}", text);
  }
  return {.prompt = counts[0], .new_tokens = counts[1]};
}

std::string dims_text(const Dimensions& sizes) {
  std::string text;
  for (const auto& [name, size] : sizes) text += fmt::format(" {}={}", name, size);
  return text;
}

std::chrono::milliseconds parse_duration(const std::string& text) {
  static const std::map<std::string, double> units{{"ms", 1},   {"", 1e3},     {"s", 1e3},
                                                   {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}};
  double count = 0;
  const std::string unit = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  const double milliseconds = units.contains(unit) ? count * units.at(unit) : 0;
  const bool is_sensible = milliseconds >= 1 && milliseconds < 1e12;
  if (!is_sensible) throw InputError("{} is not a time such as 500ms, 90s, 5m or 2h", text);
  return std::chrono::milliseconds(static_cast<int64_t>(milliseconds));
}

}  // namespace hone::cli
