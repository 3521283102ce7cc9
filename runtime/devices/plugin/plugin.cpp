#include "runtime/devices/plugin/plugin.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

#include "include/hone/plugin.h"
#include "runtime/base/catch_crash.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

/// Null if the library defines no entry.
const hone_plugin* table_in(void* library) {
  const auto entry =
      reinterpret_cast<decltype(&hone_plugin_entry)>(dlsym(library, "hone_plugin_entry"));
  return entry == nullptr ? nullptr : entry();
}

bool is_whole(const hone_plugin& table) {
  return table.name != nullptr && table.describe != nullptr && table.offer != nullptr &&
         table.estimate != nullptr && table.compile != nullptr && table.run != nullptr;
}

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> files;
  const auto add = [](dl_phdr_info* library, size_t, void* list) {
    if (*library->dlpi_name != 0)
      static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add, &files);
  return files;
}

}  // namespace

Plugin Plugin::load(const std::filesystem::path& file) {
  const std::string path = absolute(file);
  const std::vector<Plugin> others = all();
  std::unique_ptr<void, int (*)(void*)> library(nullptr, dlclose);
  const hone_plugin* table = nullptr;
  if (const std::optional<std::string> cause = catch_crash([&] {
        library.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
        if (library) table = table_in(library.get());
      }))
    throw Error("the plug-in {} crashed as it was loaded ({})", file.string(), *cause);
  if (!library) throw InputError("cannot load the plug-in {}", dlerror());
  if (table == nullptr)
    throw InputError("{} is no plug-in: it has no hone_plugin_entry", file.string());
  if (table->version != HONE_PLUGIN_VERSION) {
    throw InputError(
        "{} is for version {} of the plug-in interface, and this Hone has version {}; build it "
        "again with this Hone's hone/plugin.h",
        file.string(), table->version, HONE_PLUGIN_VERSION);
  }
  if (!is_whole(*table))
    throw InputError("the plug-in {} leaves out its name or a function", file.string());
  for (const Plugin& other : others) {
    if (other.table_ != table && other.name() == table->name)
      throw InputError("{} and {} are both called {}", other.file(), file.string(), table->name);
  }
  std::ignore = library.release();
  return {path, table};
}

std::vector<Plugin> Plugin::all() {
  std::vector<Plugin> plugins;
  for (const std::string& file : loaded_libraries()) {
    const std::unique_ptr<void, int (*)(void*)> library(
        dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
    const hone_plugin* table = library ? table_in(library.get()) : nullptr;
    if (table != nullptr && table->version == HONE_PLUGIN_VERSION && is_whole(*table))
      plugins.push_back({file, table});
  }
  return plugins;
}

std::optional<Plugin> Plugin::find(std::string_view name) {
  const std::vector<Plugin> plugins = all();
  const auto found = std::ranges::find(plugins, name, &Plugin::name);
  return found == plugins.end() ? std::nullopt : std::optional(*found);
}

Plugin Plugin::named(std::string_view name) {
  if (const std::optional<Plugin> plugin = find(name)) return *plugin;
  throw InputError("this needs the plug-in {}; load it, as with --plugin FILE", name);
}

std::string Plugin::name() const { return table_->name; }

void Plugin::call(std::string_view what,
                  const std::function<const char*(const hone_plugin&)>& work) const {
  const char* problem = nullptr;
  if (const std::optional<std::string> cause = catch_crash([&] { problem = work(*table_); }))
    throw Error("the plug-in {} could not {}: it crashed ({})", name(), what, *cause);
  if (problem != nullptr) throw Error("the plug-in {} could not {}: {}", name(), what, problem);
}

Accelerator Plugin::device() const {
  const char* model = "";
  call("find its device", [&](const hone_plugin& table) { return table.describe(&model); });
  if (model == nullptr) throw Error("the plug-in {} names no model of its device", name());
  return {name(), model, table_->has_driver != 0};
}

std::optional<std::chrono::nanoseconds> Plugin::run(
    const std::string& kernel, const std::string& code,
    std::span<const std::span<std::byte>> buffers) const {
  std::vector<hone_buffer> described;
  for (const std::span<std::byte> buffer : buffers)
    described.push_back({buffer.data(), buffer.size()});
  double seconds = -1;
  call("run " + kernel, [&](const hone_plugin& table) {
    return table.run(code.data(), code.size(), described.data(), described.size(), &seconds);
  });
  if (seconds >= 0 && seconds < 1e9)
    return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
  return std::nullopt;
}

Target target_with(const Plugin& plugin) {
  Target target = host_target();
  target.accelerator = plugin.device();
  return target;
}

}  // namespace hone
