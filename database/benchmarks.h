#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "database/database.h"

/// Benchmarking over time: modules that were kept under a label, and the timings of each run.
namespace hone {

struct KeptBuild {
  std::string name;                      ///< Of its file.
  std::map<std::string, int64_t> sizes;  ///< Those that a problem was built for.
  std::string setting;                   ///< Of a problem.
  std::vector<std::string> pieces;       ///< The hashes of its bytes, in order.
};

/// One module at one combination of sizes, in one run.
struct BenchRecord {
  double time = 0;  ///< In seconds since 1970.
  std::string name;
  std::map<std::string, int64_t> sizes;
  std::string target;  ///< For people.
  std::string label;   ///< That it was kept under; empty if it was not.
  double median_ms = 0;
  double p99_ms = 0;
  std::string against;  ///< The label that it took turns with; empty if none.
  double ratio = 1;     ///< Its time over that build's.
  bool is_regression = false;
};

// These throw `InputError` for a value that is damaged.

/// A label stands for other builds on each identity of target.
std::vector<KeptBuild> kept_builds(const Database& database, const std::string& label,
                                   const Target& target);
/// Those that stand for a build on this identity.
std::vector<std::string> labels_in(const Database& database, const Target& target);
std::string read_build(const Database& database, const KeptBuild& build);

/// It replaces the label's build of the same name and sizes. Pieces that no label needs any more
/// go.
void keep_build(Database& database, const std::string& label, const Target& target, KeptBuild build,
                std::string_view bytes);

/// Returns its name among the database's parts.
std::string add_bench_record(Database& database, const BenchRecord& record);
/// The earliest first.
std::vector<BenchRecord> bench_records(const Database& database);

/// Reads the value of a fact if it is of one of these kinds.
void verify_benchmarks(const std::string& kind, const std::string& value);

std::string part_of_label(const std::string& label, const Target& target);
std::string part_of_piece(const std::string& hash);

}  // namespace hone
