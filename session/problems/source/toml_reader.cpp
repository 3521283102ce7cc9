#include "session/problems/source/toml_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "compiler/kernel/spelling.h"
#include "runtime/base/file.h"

namespace hone::source {

TomlValue TomlValue::read(const std::filesystem::path& path, toml::table& table) try {
  table = toml::parse(read_file(path, limits::small_file_bytes), path.string());
  return {&table, "the file", table};
} catch (const toml::parse_error& error) {
  throw InputError("{}:{}: {}", path.string(), error.source().begin.line, error.description());
}

std::string TomlValue::place() const {
  const toml::source_region& region = place_->source();
  return fmt::format("{}:{}", region.path ? *region.path : "", region.begin.line);
}

void TomlValue::fail_expecting(std::string_view kind) const {
  if (node_ == nullptr) fail("{} is missing", name_);
  fail("{} must be {}", name_, kind);
}

const toml::table& TomlValue::table() const {
  if (!is<toml::table>()) fail_expecting("a table");
  return *node_->as_table();
}

TomlValue TomlValue::operator[](std::string_view key) const {
  return {table().get(key), fmt::format("`{}`", key), *node_};
}

void TomlValue::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, value] : entries()) {
    if (std::ranges::count(keys, key) == 0)
      value.fail("{} has no key `{}`; its keys are {}", name_, key, fmt::join(keys, ", "));
  }
}

std::vector<std::pair<std::string, TomlValue>> TomlValue::entries() const {
  std::vector<std::pair<std::string, TomlValue>> found;
  if (node_ == nullptr) return found;
  for (const auto& [key, value] : table()) found.emplace_back(key.str(), (*this)[key.str()]);
  std::ranges::sort(found, [](const auto& a, const auto& b) {
    return a.second.node_->source().begin < b.second.node_->source().begin;
  });
  return found;
}

std::vector<TomlValue> TomlValue::items() const {
  std::vector<TomlValue> found;
  if (node_ == nullptr) return found;
  if (!is<toml::array>()) fail_expecting("a list, in brackets");
  for (const toml::node& item : *node_->as_array())
    found.emplace_back(&item, "an item of " + name_, item);
  return found;
}

std::string TomlValue::text() const {
  if (!is<std::string>()) fail_expecting("text, in quotes");
  std::string text = node_->as_string()->get();
  std::ranges::replace(text, '\t', ' ');
  if (std::ranges::any_of(text, is_control)) fail_expecting("one line");
  return text;
}

double TomlValue::number() const {
  const double value = is<int64_t>()  ? static_cast<double>(node_->as_integer()->get())
                       : is<double>() ? node_->as_floating_point()->get()
                                      : NAN;
  if (!std::isfinite(value)) fail_expecting("a finite number");
  return value;
}

std::string TomlValue::spelling() const {
  if (is<bool>()) return node_->as_boolean()->get() ? "1" : "0";
  if (is<int64_t>()) return std::to_string(node_->as_integer()->get());
  if (is<double>()) return fmt::format("{:#}", number());
  if (!is<std::string>()) fail_expecting("a number or text");
  return text();
}

}  // namespace hone::source
