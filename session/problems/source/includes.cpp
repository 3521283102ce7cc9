#include "session/problems/source/includes.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <regex>
#include <sstream>

#include "compiler/kernel/spelling.h"
#include "runtime/base/file.h"
#include "runtime/base/hash.h"

namespace hone::source {
namespace {

namespace fs = std::filesystem;

/// The matcher recurses along a line, and no directive is longer.
constexpr size_t longest_directive = 1024;

bool matches(const std::string& line, const std::regex& directive, std::smatch& found) {
  return std::regex_search(line.begin(), line.begin() + std::min(line.size(), longest_directive),
                           found, directive, std::regex_constants::match_continuous);
}

bool is_file(const fs::path& path) {
  std::error_code unknown;
  return is_regular_file(path, unknown);
}

class Includes {
 public:
  Includes(const ProblemFile& problem, const Setting& setting) : setting_(setting) {
    bool is_folder = false;
    for (const std::string& word : problem.flags_for(setting)) {
      const size_t start = word.starts_with("-I") ? 2 : is_folder ? 0 : word.size();
      if (start < word.size()) folders_.push_back(problem.folder / word.substr(start));
      is_folder = word == "-I" || word == "-isystem" || word == "-iquote";
    }
  }

  /// A parameter may name the file.
  std::optional<fs::path> named_by(const std::string& line, const fs::path& from) const {
    static const std::regex directive(R"(\s*#\s*include\s*("[^"]+"|<[^>]+>|\w+))");
    std::smatch found;
    if (!matches(line, directive, found)) return std::nullopt;
    std::string name = found[1];
    for (const auto& [parameter, value] : setting_) name = parameter == name ? value : name;
    if (name.size() < 3 || is_word_part(name[0])) return std::nullopt;
    std::vector<fs::path> folders = folders_;
    if (name[0] == '"') folders.insert(folders.begin(), from.parent_path());
    for (const fs::path& folder : folders) {
      if (const fs::path file = folder / name.substr(1, name.size() - 2); is_file(file))
        return file.lexically_normal();
    }
    return std::nullopt;
  }

  void collect(const fs::path& file, std::vector<fs::path>& files) const {
    if (std::ranges::count(files, file) > 0) return;
    files.push_back(file);
    std::istringstream lines(read_source(file));
    for (std::string line; std::getline(lines, line);) {
      if (const std::optional<fs::path> included = named_by(line, file)) collect(*included, files);
    }
  }

  /// `open` has the files that include this one.
  std::string expand(const fs::path& file, std::vector<fs::path> open) const {
    static const std::regex once(R"(\s*#\s*pragma\s+once\b)");
    if (std::ranges::count(open, file) > 0) return "";
    open.push_back(file);
    const auto line_mark = [&](int number) {
      return fmt::format("#line {} {}\n", number, quote_string(file.filename().string()));
    };
    const std::string source = read_source(file);
    std::string text = line_mark(1);
    bool is_once = false;
    std::istringstream lines(source);
    int number = 1;
    for (std::string line; std::getline(lines, line); ++number) {
      std::smatch found;
      is_once = is_once || matches(line, once, found);
      const std::optional<fs::path> included = named_by(line, file);
      text += included ? expand(*included, open) + line_mark(number + 1) : line + "\n";
    }
    if (!is_once) return text;
    return fmt::format("#ifndef hone_once_{0}\n#define hone_once_{0}\n{1}#endif\n",
                       to_string(content_hash(source)), text);
  }

 private:
  const Setting& setting_;
  std::vector<fs::path> folders_;
};

/// The first setting, and one more for each other value that is no number.
std::vector<Setting> settings_that_may_name_files(const ProblemFile& problem) {
  std::vector<Setting> settings{problem.first_setting()};
  for (size_t i = 0; i < problem.parameters.size(); ++i) {
    for (const std::string& value : problem.parameters[i].values) {
      if (integers_of({{"", value}}).empty())
        settings.emplace_back(problem.first_setting())[i].second = value;
    }
  }
  return settings;
}

bool holds_only_parameters(const ProblemFile& problem, const fs::path& file) {
  const std::optional<Setting> macros = parse_header(read_source(file));
  return macros && std::ranges::all_of(*macros, [&](const auto& macro) {
           return std::ranges::count(problem.parameters, macro.first, &Parameter::name) > 0;
         });
}

}  // namespace

std::string read_source(const fs::path& file) {
  std::string text(without_byte_order_mark(read_file(file)));
  std::erase(text, '\r');
  return text;
}

std::vector<fs::path> files_of(const ProblemFile& problem) {
  std::vector<fs::path> all;
  for (const Setting& setting : settings_that_may_name_files(problem)) {
    const Includes includes(problem, setting);
    std::vector<fs::path> files;
    for (const Entry* entry : {&problem.tuned, &problem.reference})
      includes.collect(entry->source, files);
    for (const std::string& word : problem.flags_for(setting)) {
      if (const fs::path file = problem.folder / word; is_file(file))
        includes.collect(file.lexically_normal(), files);
    }
    for (const fs::path& file : files) {
      if (std::ranges::count(all, file) == 0 && !holds_only_parameters(problem, file))
        all.push_back(file);
    }
  }
  return all;
}

std::string whole_text(const ProblemFile& problem, const fs::path& source, const Setting& setting) {
  return header_of(macros_for_trial(setting)) + Includes(problem, setting).expand(source, {}) +
         check_of_macros(setting);
}

}  // namespace hone::source
