#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "rpc/generation.h"
#include "session/model/model.h"
#include "session/planning/compile_options.h"
#include "session/remote/target.h"

/// The flags that several commands share.
namespace hone::cli {

void add_json_flag(Command command, bool& json);

// Without its flag, either path stays empty. That stands for the default, which `HONE_DB` or
// `HONE_TOKEN_FILE` may name.

void add_database_flag(Command command, std::filesystem::path& database);

void add_token_flag(Command command, std::filesystem::path& token_file);

/// `--tracker`, `--key` and `--token-file`. Notices go to standard error, each once.
void add_tracker_flags(Command command, FleetRequest& request);

void add_priority_flag(Command command, FleetRequest& request);

/// `--target`, `--threads`, `--db` and the fleet's flags.
void add_target_flags(Command command, TargetRequest& request);

/// `--precision` and `--max-error`.
class NarrowingFlags {
 public:
  void add_to(Command command);

  /// Throws `InputError`.
  CompileOptions applied_to(CompileOptions options) const;

 private:
  std::string precision_;
  std::optional<double> max_error_;
};

/// What a command that compiles a model takes.
class CompileFlags {
 public:
  /// The target's flags, `--dim`, `--untuned`, `--no-winograd` and those that narrow.
  void add_to(Command command);

  /// Throws `InputError`.
  CompileOptions options() const;

 private:
  TargetRequest target_;
  std::vector<std::string> dims_;
  bool untuned_ = false;
  bool no_winograd_ = false;
  NarrowingFlags narrowing_;
};

void add_dim_flag(Command command, std::vector<std::string>& dims);

/// Parses each "NAME=N[,N...]". Throws `InputError`.
DimensionSizes parse_dims(const std::vector<std::string>& dims);

/// Parses "PROMPT,NEW", or gives none for empty text. Throws `InputError`.
rpc::Generation parse_generation(const std::string& text);

/// " batch=1 seq=128", to follow a name.
std::string dims_text(const Dimensions& sizes);

/// Parses "250ms", "90s", "1.5m", "2h", or a number of seconds. Throws `InputError`.
std::chrono::milliseconds parse_duration(const std::string& text);

}  // namespace hone::cli
