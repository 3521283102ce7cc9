#include "cli/command.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <new>
#include <optional>
#include <type_traits>

#include "cli/interrupt.h"
#include "runtime/base/error.h"
#include "runtime/base/host_lock.h"
#include "runtime/devices/plugin/plugin.h"

namespace hone::cli {
namespace {

int report(const std::string& program, std::string_view message, ExitStatus status) {
  fmt::print(stderr, "{}: {}\n", program, message);
  return status;
}

/// CLI11 would read 010 as octal.
std::string without_leading_zeros(std::string number) {
  return number.erase(0, std::min(number.find_first_not_of('0'), number.size() - 1));
}

}  // namespace

Option Option::required() const { return Option(option_->required()); }

// CLI11's own `envname` runs after the parsing, for commands that were not chosen too, and so
// overwrites a flag wherever two commands share a value.
Option Option::from_environment(const std::string& variable) const {
  const char* value = std::getenv(variable.c_str());
  if (value != nullptr && *value != 0)
    option_->required(false)->run_callback_for_default()->default_val(value);
  return Option(option_->description(
      fmt::format("{}; by default, ${}", option_->get_description(), variable)));
}

Option Option::one_of(const std::vector<std::string>& words) const {
  return Option(option_->check(CLI::IsMember(words)));
}

Option Option::at_least(int lowest) const {
  return Option(option_->check([lowest](const std::string& text) {
    double value = 0;
    const bool fits = CLI::detail::lexical_cast(text, value) && value >= lowest;
    return fits ? std::string() : fmt::format("{} is not a number of at least {}", text, lowest);
  }));
}

Option Option::between(int lowest, int highest) const {
  return Option(option_->check(CLI::Range(lowest, highest).description("")));
}

Option Option::excludes(Option other) const { return Option(option_->excludes(other.option_)); }

int Command::run(const std::string& program, const std::string& summary, int argc, char** argv,
                 const std::function<void(Command)>& describe) {
  exit_on_interrupt();
  HostLock::on_long_wait([](const char* path) {
    fmt::print(stderr, "waiting for another Hone process on this machine, which holds {}\n", path);
  });
  CLI::App app(summary, program);
  app.set_version_flag("--version", program + " " HONE_VERSION);
  Action chosen;
  describe(Command(&app, &chosen));
  try {
    app.parse(argc, argv);
    if (!chosen) {
      fmt::print(stderr, "{}", app.help());
      return bad_input;
    }
    const int status = chosen();
    // `std::cout` writes through `stdout`.
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw Error("cannot write to standard output: {}", std::strerror(errno));
    return status;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? done : bad_input;
  } catch (const InputError& error) {
    return report(program, error.what(), bad_input);
  } catch (const std::bad_alloc&) {
    return report(program, "out of memory", failed);
  } catch (const std::exception& error) {
    return report(program, error.what(), failed);
  }
}

Command Command::subcommand(const std::string& name, const std::string& summary,
                            const std::string& example) const {
  app_->require_subcommand(0, 1);
  const Command command(app_->add_subcommand(name, summary), chosen_);
  command.example(example);
  return command;
}

void Command::example(const std::string& text) const { app_->footer("Example:\n  " + text); }

template <typename T>
Option Command::option(const std::string& names, const std::string& value_name, T& value,
                       const std::string& help) const {
  CLI::Option* added = nullptr;
  if constexpr (std::is_same_v<T, std::filesystem::path>) {
    added = app_->add_option_function<std::string>(
        names, [&value](const std::string& text) { value = text; }, help);
    // A script's unset variable must not stand for the user's default file.
    added->check([](const std::string& text) { return text.empty() ? "the path is empty" : ""; });
  } else {
    added = app_->add_option(names, value, help);
  }
  if constexpr (std::is_integral_v<T>) added->transform(without_leading_zeros);
  if (names.starts_with('-')) added->allow_extra_args(false);
  return Option(added->type_name(value_name));
}

#define HONE_OPTION_TYPE(T)                                                                       \
  template Option Command::option(const std::string&, const std::string&, T&, const std::string&) \
      const
HONE_OPTION_TYPE(std::string);
HONE_OPTION_TYPE(std::filesystem::path);
HONE_OPTION_TYPE(int);
HONE_OPTION_TYPE(int64_t);
HONE_OPTION_TYPE(uint64_t);
HONE_OPTION_TYPE(double);
HONE_OPTION_TYPE(std::optional<double>);
HONE_OPTION_TYPE(std::vector<std::string>);

Option Command::flag(const std::string& names, bool& value, const std::string& help) const {
  return Option(app_->add_flag(names, value, help));
}

void Command::plugin_option() const {
  const auto load = [](const std::vector<std::string>& files) {
    for (const std::string& file : files) Plugin::load(file);
  };
  app_->add_option_function<std::vector<std::string>>(
          "--plugin", load, "Load a device and its back end; it may be repeated")
      ->allow_extra_args(false)
      ->type_name("FILE");
}

void Command::join(const std::string& name) const { app_->get_option(name)->join(','); }

void Command::action(Action action) const {
  // A subcommand's callback comes before its parent's.
  app_->callback([chosen = chosen_, action = std::move(action)] {
    if (!*chosen) *chosen = action;
  });
}

}  // namespace hone::cli
