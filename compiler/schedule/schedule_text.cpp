#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <string>

#include "compiler/schedule/schedule.h"

#include "runtime/base/file.h"

namespace hone {
namespace {

constexpr std::array<std::string_view, 5> role_names{"", "parallel", "block", "thread", "warp"};

constexpr std::array<std::string_view, 4> form_names{"", "written", "serial", "offload"};

std::string location_text(const Location& location) {
  return location.host.empty() ? "" : fmt::format(" at {}:{}", location.host, location.depth);
}

std::string stage_text(const StageSchedule& stage) {
  if (stage.placement == StageSchedule::Placement::inlined) return "inline " + stage.stage;
  if (stage.placement == StageSchedule::Placement::epilogue) return "epilogue " + stage.stage;
  std::string text = "stage " + stage.stage + location_text(stage.location);
  for (size_t i = 0; i < stage.loops.size(); ++i) {
    const Loop& loop = stage.loops[i];
    const std::string_view role = role_names.at(static_cast<size_t>(loop.role));
    text += fmt::format("{}{}{}{}/{}", i == 0 ? " loops " : ", ", role, role.empty() ? "" : " ",
                        loop.axis, loop.step);
  }
  if (!stage.vector_axis.empty()) {
    text += fmt::format(" vector {}/{}", stage.vector_axis, stage.lanes);
  }
  if (!stage.instruction.empty()) text += " using " + stage.instruction;
  for (const std::string& tensor : stage.fetches) text += " fetch " + tensor;
  for (const Pack& pack : stage.packs) {
    text += " pack " + pack.tensor + location_text(pack.location) +
            (pack.in_panels ? " panels" : "") + (pack.prefetch ? " prefetch" : "");
    if (pack.reuses != 0) text += fmt::format("/{}", pack.reuses);
  }
  if (stage.shared_buffers != 0) text += fmt::format(" shared {}", stage.shared_buffers);
  if (stage.copies_in_bulk) text += " bulk";
  if (stage.is_persistent) text += " persistent";
  if (stage.band != 1) text += fmt::format(" band {}", stage.band);
  return text;
}

/// Line ends are white space like any other, so long lines can be wrapped.
class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(without_byte_order_mark(text)) { advance(); }

  Schedule parse() {
    using enum StageSchedule::Placement;
    Schedule schedule;
    if (const auto form = std::ranges::find(form_names, token_);
        !token_.empty() && form != form_names.end()) {
      schedule.form = static_cast<Schedule::Form>(form - form_names.begin());
      for (advance(); !token_.empty();) schedule.setting.push_back({name(), number_after("=")});
    }
    while (!token_.empty()) {
      if (accept("rewrite")) {
        schedule.rewrites.push_back(name());
      } else if (accept("inline")) {
        schedule.stages.push_back({name(), inlined});
      } else if (accept("epilogue")) {
        schedule.stages.push_back({name(), epilogue});
      } else if (accept("stage")) {
        schedule.stages.push_back(stored_stage());
      } else {
        fail("`rewrite`, `inline`, `epilogue` or `stage`");
      }
    }
    return schedule;
  }

 private:
  StageSchedule stored_stage() {
    StageSchedule stage{name()};
    stage.location = location();
    for (bool more = accept("loops"); more; more = accept(",")) stage.loops.push_back(loop());
    if (accept("vector")) {
      stage.vector_axis = name();
      stage.lanes = number_after("/");
    }
    if (accept("using")) stage.instruction = name();
    while (accept("fetch")) stage.fetches.push_back(name());
    while (accept("pack")) stage.packs.push_back(pack());
    if (token_ == "shared") stage.shared_buffers = number_after("shared");
    stage.copies_in_bulk = accept("bulk");
    stage.is_persistent = accept("persistent");
    if (token_ == "band") stage.band = number_after("band");
    return stage;
  }

  Loop loop() {
    Loop result{name()};
    const auto role = std::ranges::find(role_names, result.axis);
    if (role != role_names.end() && token_ != "/" && token_ != "*")
      result = {name(), 1, static_cast<Loop::Role>(role - role_names.begin())};
    while (accept("*")) result.axis += "*" + name();
    result.step = number_after("/");
    return result;
  }

  Pack pack() {
    Pack result{name(), location()};
    result.in_panels = accept("panels");
    result.prefetch = accept("prefetch");
    if (result.prefetch && token_ == "/") result.reuses = number_after("/");
    return result;
  }

  Location location() { return accept("at") ? Location{name(), number_after(":")} : Location{}; }

  std::string name() {
    if (token_.empty() || !is_word_part(token_[0])) fail("a name");
    std::string word(token_);
    advance();
    return word;
  }

  int64_t number_after(std::string_view mark) {
    if (!accept(mark)) fail(fmt::format("`{}`", mark));
    const std::string digits =
        mark == "=" && accept("-") ? fmt::format("-{}", token_) : std::string(token_);
    int64_t value = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, value);
    if (error != std::errc() || stop != end) fail("a whole number");
    advance();
    return value;
  }

  bool accept(std::string_view word) {
    if (token_ != word) return false;
    advance();
    return true;
  }

  static bool is_word_part(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
  }

  void advance() {
    bool in_comment = false;
    for (; !rest_.empty(); rest_.remove_prefix(1)) {
      in_comment = rest_[0] == '#' || (in_comment && rest_[0] != '\n' && rest_[0] != '\r');
      if (!in_comment && std::isspace(static_cast<unsigned char>(rest_[0])) == 0) break;
      if (rest_[0] == '\n') ++line_;
    }
    size_t length = 0;
    while (length < rest_.size() && is_word_part(rest_[length])) ++length;
    token_ = rest_.substr(0, std::max<size_t>(length, 1));
    rest_.remove_prefix(token_.size());
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw InputError("line {} of the schedule: expected {}, found {}", line_, expected,
                     token_.empty() ? "the end" : fmt::format("`{}`", token_));
  }

  std::string_view rest_;
  std::string_view token_;
  int line_ = 1;
};

}  // namespace

std::string to_text(const Schedule& schedule) {
  std::string text(form_names.at(static_cast<size_t>(schedule.form)));
  for (const auto& [name, value] : schedule.setting) text += fmt::format(" {}={}", name, value);
  if (!text.empty()) text += "\n";
  for (const std::string& rewrite : schedule.rewrites) text += "rewrite " + rewrite + "\n";
  for (const StageSchedule& stage : schedule.stages) text += stage_text(stage) + "\n";
  return text;
}

Schedule parse_schedule(std::string_view text) { return Parser(text).parse(); }

}  // namespace hone
