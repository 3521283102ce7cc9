#pragma once

#include <functional>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

/// A front for CLI11, which takes ten seconds to compile in each file that includes it.
namespace hone::cli {

enum ExitStatus : unsigned char { done = 0, failed = 1, bad_input = 2, interrupted = 130 };

class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option required() const;
  /// The variable gives the value unless the flag does, even an empty one. Call it after
  /// `required`.
  Option from_environment(const std::string& variable) const;
  Option one_of(const std::vector<std::string>& words) const;
  Option at_least(int lowest) const;
  Option between(int lowest, int highest) const;
  Option excludes(Option other) const;

 private:
  CLI::Option* option_;
};

class Command {
 public:
  /// Returns the exit status, or throws.
  using Action = std::function<int()>;

  /// Parses the arguments for the commands that `describe` adds, runs the one chosen, and reports
  /// what it throws. Returns the exit status. It starts no thread.
  static int run(const std::string& program, const std::string& summary, int argc, char** argv,
                 const std::function<void(Command)>& describe);

  Command subcommand(const std::string& name, const std::string& summary,
                     const std::string& example) const;

  /// Ends the command's help.
  void example(const std::string& text) const;

  /// `names` is "-o,--output", or "MODEL" for a positional. `value_name` is for help: "FILE".
  /// `T` is a string, path, int, int64_t, uint64_t, double or optional double. It may also be a
  /// vector of strings, which a positional fills with all that remain and a named option with one
  /// each time.
  template <typename T>
  Option option(const std::string& names, const std::string& value_name, T& value,
                const std::string& help) const;

  Option flag(const std::string& names, bool& value, const std::string& help) const;

  /// Adds `--plugin`, which loads each file before the command runs.
  void plugin_option() const;

  /// Lets an option of text be given several times, with commas put between its values.
  void join(const std::string& name) const;

  /// What options write to must live as long as the action: have it capture a `shared_ptr`.
  void action(Action action) const;

 private:
  Command(CLI::App* app, Action* chosen) : app_(app), chosen_(chosen) {}

  CLI::App* app_;
  Action* chosen_;
};

}  // namespace hone::cli
