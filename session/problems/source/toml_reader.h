#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <toml++/toml.h>

#include "runtime/base/error.h"

namespace hone::source {

/// A value of a TOML file. What it throws is an `InputError` that gives its line.
class TomlValue {
 public:
  /// `name` is what messages call it. `node` is null for a key that `parent` lacks.
  TomlValue(const toml::node* node, std::string name, const toml::node& parent)
      : node_(node), name_(std::move(name)), place_(node != nullptr ? node : &parent) {}

  /// The result refers to `table`.
  static TomlValue read(const std::filesystem::path& path, toml::table& table);

  explicit operator bool() const { return node_ != nullptr; }
  template <typename T>
  bool is() const {
    return node_ != nullptr && node_->is<T>();
  }

  TomlValue operator[](std::string_view key) const;
  void allow_only(std::initializer_list<std::string_view> keys) const;
  /// In the order of the file. Both are empty if this is missing.
  std::vector<std::pair<std::string, TomlValue>> entries() const;
  std::vector<TomlValue> items() const;

  /// Of one line.
  std::string text() const;
  double number() const;
  /// A string as it is, and a number or a boolean as C spells it.
  std::string spelling() const;

  template <typename... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    throw InputError("{}: {}", place(), fmt::format(format, std::forward<Args>(args)...));
  }

  /// Runs `action`, and gives this place to an `InputError` from it.
  template <typename Action>
  auto blaming(const Action& action) const try {
    return action();
  } catch (const InputError& error) {
    fail("{}", error.what());
  }

 private:
  std::string place() const;
  [[noreturn]] void fail_expecting(std::string_view kind) const;
  const toml::table& table() const;

  const toml::node* node_;
  std::string name_;
  const toml::node* place_;
};

}  // namespace hone::source
