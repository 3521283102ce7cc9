#include "session/problems/source/settings.h"

#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <sstream>

#include "compiler/kernel/syntax/elaborate.h"

namespace hone::source {

std::string to_text(const Setting& setting) {
  std::string text = setting.empty() ? "\n" : "";
  for (const auto& [name, value] : setting) text += fmt::format("{}={}\n", name, value);
  return text;
}

Setting parse_setting(std::string_view text) {
  Setting setting;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    if (boost::trim_copy(line).empty() || line.starts_with('#')) continue;
    const size_t equals = line.find('=');
    if (equals == std::string::npos) throw InputError("expected NAME=VALUE, not '{}'", line);
    setting.emplace_back(boost::trim_copy(line.substr(0, equals)),
                         boost::trim_copy(line.substr(equals + 1)));
  }
  return setting;
}

std::string in_one_line(const Setting& setting) {
  std::vector<std::string> words;
  for (const auto& [name, value] : setting) words.push_back(fmt::format("{}={}", name, value));
  return fmt::to_string(fmt::join(words, " "));
}

std::string header_of(const Setting& setting) {
  std::string text;
  for (const auto& [name, value] : setting)
    text += fmt::format("#ifndef {0}\n#define {0} {1}\n#endif\n", name, value);
  return text;
}

std::optional<Setting> parse_header(const std::string& text) {
  Setting setting;
  std::istringstream words(text);
  for (std::string word, name, value; words >> word;) {
    if (word == "#define" && words >> name && std::getline(words, value))
      setting.emplace_back(name, boost::trim_copy(value));
  }
  if (boost::trim_copy(header_of(setting)) != boost::trim_copy(text)) return std::nullopt;
  return setting;
}

Setting macros_for_trial(const Setting& setting) {
  Setting macros;
  for (const auto& [name, value] : setting)
    macros.insert(macros.end(), {{name, "hone_value_" + name}, {"hone_value_" + name, value}});
  return macros;
}

std::string check_of_macros(const Setting& setting) {
  constexpr std::string_view check = R"(#undef hone_value_{0}
#define hone_value_{0} 0x686f6e65
#if defined({0}) && {0} + 0 != hone_value_{0}
#error "the code defines the parameter {0} itself; put that between #ifndef {0} and #endif"
#endif
)";
  std::string text = "#line 1 \"the check that the code defines no parameter\"\n";
  for (const auto& [name, value] : setting) text += fmt::format(check, name);
  return text;
}

Bindings integers_of(const Setting& setting) {
  Bindings integers;
  for (const auto& [name, value] : setting) {
    int64_t number = 0;
    const char* end = value.data() + value.size();
    if (const auto [last, error] = std::from_chars(value.data(), end, number);
        last == end && error == std::errc())
      integers.emplace(name, number);
  }
  return integers;
}

Expr parse_formula(std::string_view text, std::string_view place) {
  if (text.find("&&") != std::string::npos || text.find("||") != std::string::npos)
    throw InputError("a formula's logic is written with & and |, not && and ||");
  Tokens tokens(text, place);
  Expr formula = elaborate_sizes(tokens, parse_syntax(tokens));
  tokens.expect(Token::Kind::end, "an operator; for logic, use & and |");
  return formula;
}

}  // namespace hone::source
