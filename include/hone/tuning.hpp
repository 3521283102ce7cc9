// Tunes, compiles and times models, and queries the tuning database. C++20; link libhone.
//
// Each function does what the command of its name does, and any thread may call it. Failures throw
// `std::invalid_argument` if the input is at fault, and else `std::runtime_error`.
//
// Later releases keep this interface in source. They may add functions, and fields at the end of
// these structures, so name the fields that you set. The library's soname changes when they do.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace hone::tuning {

using Seconds = std::chrono::duration<double>;

/// `HONE_TRACKER`, or nothing.
inline std::string default_tracker() {
  const char* address = std::getenv("HONE_TRACKER");
  return address != nullptr ? address : "";
}

/// The flags that the commands share. What is left empty or 0 takes the flag's default.
struct Options {
  std::filesystem::path db{};
  std::string target{};
  int threads = 0;
  std::map<std::string, std::vector<int64_t>> dims{};
  bool winograd = true;
  bool untuned = false;  ///< Compile with the default schedules, whatever the database holds.
  std::string tracker = default_tracker();  ///< Empty for none.
  std::string key{};
  std::filesystem::path token_file{};

  /// Makes `tune` return what it has, and `compile` and `bench` throw `std::runtime_error`.
  std::stop_token stop{};
  /// It may be called from any thread.
  std::function<void(const std::string&)> on_warning{};

  /// Each holds sizes that go together, as `--dim seq=1:past=512` does.
  std::vector<std::map<std::string, int64_t>> linked_dims{};

  /// "bf16", "f16" or "tf32" lets `f32` products narrow to that, wherever it is faster.
  std::string precision{};

  /// `tune` looks for the fastest mix of precisions within this relative L2 error on its samples,
  /// and `compile` uses the fastest that is stored.
  std::optional<double> max_error{};
};

struct TaskResult {
  std::string name;
  int64_t trials = 0;
  double calls = 0;  ///< In one run of the model.
  /// Both are missing for a task that was not reached, or that has a problem.
  std::optional<double> default_ms;
  std::optional<double> best_ms;
  std::string problem;                              ///< Why it cannot be tuned; empty if it can.
  std::map<std::string, std::string> parameters{};  ///< A problem's best, once tuning has ended.
};

struct TuneResult {
  double seconds = 0;
  int64_t trials = 0;
  std::map<std::string, int64_t> failed;  ///< Counts by cause.
  std::vector<TaskResult> tasks;
  bool interrupted = false;
  std::optional<double> error{};  ///< With `max_error`, that of the chosen mix.
};

/// What a decoder is tuned or timed on, as `--generate` gives it.
struct Generate {
  int64_t prompt_tokens = 0;
  int64_t new_tokens = 0;
};

struct Search {
  /// Tuning ends at whichever limit comes first. With neither, it takes 90 seconds.
  std::optional<Seconds> time{};
  std::optional<int64_t> trials{};
  uint64_t seed = 0;
  std::string strategy = "model";  ///< Or "analytic" or "random".
  bool retune = false;
  /// It is called on the calling thread, many times a second.
  std::function<void(const TuneResult&)> on_progress{};
  /// A sample, as `--input` gives it: for each input's name, an `.npy` or `.pb` file.
  std::map<std::string, std::filesystem::path> inputs{};
  std::optional<Generate> generate{};
  /// More samples for `max_error`, each like `inputs`.
  std::vector<std::map<std::string, std::filesystem::path>> samples{};
};

/// `model` is an `.onnx` or `.hone` file, or a `.toml` problem. Results are stored as they arrive.
TuneResult tune(const std::filesystem::path& model, const Search& search = {},
                const Options& options = {});

struct Kernel {
  std::string name;
  std::string schedule;  ///< Where it came from: "tuned" or "default".
  std::string reason;    ///< Why it is not tuned.
};

struct Output {
  /// An `.hmod` file, an `.a` file for a static library, or an `.h` file for a problem's
  /// parameters.
  std::filesystem::path file{};
  bool require_tuned = false;  ///< Write nothing, and throw, if a tunable kernel is not tuned.
};

struct CompileResult {
  std::vector<Kernel> kernels;
};

CompileResult compile(const std::filesystem::path& model, const Output& output,
                      const Options& options = {});

/// The setting of a problem's parameters that `compile` would use.
struct Parameters {
  std::map<std::string, std::string> values;  ///< As the compiler reads them.
  std::optional<double> ms;  ///< Missing if they are not tuned, and so are the first values.
  std::string reason;        ///< Why they are not tuned.
};

/// Looks them up for the options' target, and their one size of each dimension. It builds nothing.
Parameters best_parameters(const std::filesystem::path& problem, const Options& options = {});

/// One module at one combination of sizes.
struct Timing {
  std::filesystem::path module;
  std::map<std::string, int64_t> dims;
  int threads = 0;
  double median_ms = 0;
  double min_ms = 0;
  double low_ms = 0;  ///< With `high_ms`, the 95% interval of the median.
  double high_ms = 0;
  int64_t runs = 0;
  std::optional<double> prompt_tokens_per_second{};  ///< These two come with `Bench::generate`.
  std::optional<double> new_tokens_per_second{};
  double p90_ms = 0;
  double p99_ms = 0;
  double max_ms = 0;
  std::map<std::string, double> counters{};  ///< For one call, with `Bench::counters`.
  std::string key{};                         ///< Of its pool.
  std::string label{};                       ///< If it is a kept build. The next timing is today's.
  std::optional<double> ratio{};  ///< Its time over the kept build's, or else the first module's.
  bool is_regression = false;
};

struct Bench {
  Seconds time_each{2};
  std::optional<Generate> generate{};
  std::string save{};  ///< These four are the flags of `hone bench`.
  std::string against{};
  std::optional<double> max_ratio{};
  bool counters = false;
};

/// Times modules or models in alternation, on random inputs.
std::vector<Timing> bench(const std::vector<std::filesystem::path>& modules,
                          const Bench& bench = {}, const Options& options = {});

/// A task's fastest confirmed schedule.
struct Best {
  std::string record;  ///< Its id.
  std::string schedule;
  double ms = 0;
  double ratio = 0;  ///< Its time over the default schedule's.
};

/// A kernel with its sizes on a target.
struct Task {
  std::string id;
  std::string name;
  std::string kernel;  ///< Its canonical text.
  std::map<std::string, int64_t> sizes;
  std::string target;  ///< As `hone target --json` gives it.
  int64_t records = 0;
  std::optional<Best> best;
};

/// All that the database holds, in order of name. A missing database holds none.
std::vector<Task> tasks(const Options& options = {});

/// Sends the whole database to the tracker, or fetches the tracker's. Returns how many measurements
/// were new. The other functions exchange only the results of the model that they are given.
int64_t push(const Options& options = {});
int64_t pull(const Options& options = {});

struct Page {
  std::filesystem::path file{};
  std::vector<std::string> models{};  ///< The names of the model files to show; empty for all.
};

/// Writes the page of `hone report`.
void report(const Page& page, const Options& options = {});

}  // namespace hone::tuning
