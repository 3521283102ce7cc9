#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "database/database.h"

/// Which tasks make up each model that was tuned. Reports need that; tuning and compiling do not.
namespace hone {

struct StoredModel {
  struct Part {
    std::string task;  ///< Its key.
    std::string name;  ///< In this model.
    double calls = 1;  ///< In one run of the model.
  };

  std::string name;                                   ///< Of its file.
  std::map<std::string, std::vector<int64_t>> sizes;  ///< Of its symbolic dimensions.
  std::vector<Part> parts;
};

/// Reads the value of a fact of the kind "model". Throws `InputError`.
StoredModel parse_model(const std::string& text);

/// Remembering the same model again changes nothing.
void remember_model(Database& database, const StoredModel& model);

/// In order of name.
std::vector<StoredModel> models_in(const Database& database);

}  // namespace hone
