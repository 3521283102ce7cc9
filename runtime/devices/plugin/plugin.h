#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/target/target.h"

struct hone_plugin;

namespace hone {

/// A library that implements include/hone/plugin.h. It stays loaded until the process ends.
///
/// The process's loader keeps the list of them, so each of Hone's libraries sees the same ones.
class Plugin {
 public:
  /// Throws `InputError` for a file that is no plug-in of this version, or whose name is taken.
  static Plugin load(const std::filesystem::path& file);
  static std::vector<Plugin> all();
  static std::optional<Plugin> find(std::string_view name);
  /// Throws `InputError` if it is not loaded.
  static Plugin named(std::string_view name);

  const std::string& file() const { return file_; }
  std::string name() const;

  // These throw `Error` if it fails or crashes. `what` completes "the plug-in could not ...".

  void call(std::string_view what,
            const std::function<const char*(const hone_plugin&)>& work) const;
  Accelerator device() const;
  /// Returns the time by the device's own clock, if it has one.
  std::optional<std::chrono::nanoseconds> run(const std::string& kernel, const std::string& code,
                                              std::span<const std::span<std::byte>> buffers) const;

 private:
  Plugin(std::string file, const hone_plugin* table) : file_(std::move(file)), table_(table) {}

  std::string file_;
  const hone_plugin* table_;
};

/// This machine's CPU, with the plug-in's device beside it.
Target target_with(const Plugin& plugin);

}  // namespace hone
