#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "database/database.h"

/// Which tasks make up each model that was tuned. Reports need that; tuning and compiling do not.
namespace hone {

/// The source nodes of a kernel, as people read them. Both are empty if they are not known.
struct SourceText {
  std::string summary;             ///< "MatMul, Add at layer.{0..11}/query/MatMul".
  std::vector<std::string> nodes;  ///< For each operator: "Add: layer.{0..11}/query/Add".

  auto operator<=>(const SourceText&) const = default;
};

struct StoredModel {
  struct Part {
    std::string task;  ///< Its key.
    std::string name;  ///< In this model.
    double calls = 1;  ///< In one run of the model.
    SourceText sources;
  };

  /// The whole model at one combination of sizes, as the last tuning run timed it.
  struct Timing {
    std::map<std::string, int64_t> sizes;
    double untuned_seconds = 0;
    double old_seconds = 0;
    double new_seconds = 0;
    std::string kept;  ///< The schedules that compiling goes on with: "new", "old" or "untuned".
  };

  std::string name;                                   ///< Of its file.
  std::map<std::string, std::vector<int64_t>> sizes;  ///< Of its symbolic dimensions.
  std::vector<Part> parts;
  std::vector<Timing> timings;
};

/// Reads the value of a fact of the kind "model". Throws `InputError`.
StoredModel parse_model(const std::string& text);

/// It replaces a description that differs only in its sources and timings.
void remember_model(Database& database, const StoredModel& model);

/// In order of name.
std::vector<StoredModel> models_in(const Database& database);

}  // namespace hone
