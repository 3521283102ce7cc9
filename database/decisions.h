#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "database/database.h"

/// What tuning decided for whole regions of a model. Under one key, what is stored later replaces
/// what was there, in merges too.
namespace hone {

/// For a region's kind and name, such as "layout conv 1x8x4x4x3", the alternative that it takes.
using Chosen = std::map<std::string, std::string>;

/// An alternative that was weighed against the one that its region had then.
struct Weighed {
  std::string region;
  std::string alternative;
  double ratio = 1;       ///< Its time over the other's.
  bool is_timed = false;  ///< Otherwise the analytic model ruled it out.
};

struct StoredRegions {
  Chosen chosen;
  std::vector<Weighed> weighed;
  bool has_timed_precisions = false;  ///< Those that `--precision` allows.
};

/// A product that could run faster in a narrower type.
struct NarrowLayer {
  std::string region;
  std::string label;  ///< For people.
  /// For each alternative that is faster than `f32`, the share of the model's time that it saves.
  std::map<std::string, double> gains;
};

/// A precision for each layer, and what the whole model then did.
struct Mix {
  Chosen chosen;
  std::string kernels;  ///< A hash of those that it gave. Its error holds for no others.
  double error = 0;     ///< The greatest on any sample, relative to `f32`. It is finite.
  /// The least `--max-error` that it serves. That leaves a margin for other inputs.
  double least_budget = 0;
  double speedup = 1;  ///< Over `f32` with no tuning.
};

/// The mixes of one model, with its weights, that were measured on one set of samples.
struct StoredMixes {
  std::string model;  ///< The name of its file.
  Target target;
  std::string samples;  ///< Their hash.
  double budget = 0;    ///< With `precision`, the flags of the last search.
  std::string precision;
  std::vector<std::string> searches;  ///< The flags of those that ran to their end.
  std::vector<NarrowLayer> layers;
  std::vector<Mix> mixes;  ///< The first narrows nothing, and serves every budget.

  /// Whether a search with these flags has run to its end.
  bool has_searched(double for_budget, const std::string& for_precision) const;
  void finish_search();  ///< The last one.
};

// These throw `InputError` for a value that is damaged.

StoredRegions regions_in(const Database& database, const std::string& key);
std::optional<StoredMixes> mixes_in(const Database& database, const std::string& key);
/// Those of every model.
std::vector<StoredMixes> mixes_in(const Database& database);
/// Reads the value of a fact if it is of either kind.
void verify_decisions(const std::string& kind, const std::string& value);

void store(Database& database, const std::string& key, const StoredRegions& regions);
void store(Database& database, const std::string& key, const StoredMixes& mixes);

std::string part_of_regions(const std::string& key);
std::string part_of_mixes(const std::string& key);

}  // namespace hone
