#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "database/database.h"
#include "database/models.h"

/// A database falls into parts: one for each task, named by its key, and one for each pool, model
/// and verdict. Two databases compare them to find what either lacks, with no memory of earlier
/// meetings.
namespace hone {

std::string part_of_pool(const std::string& key);

std::string part_of_check(const Check& check);

/// Under its present name, and under the one that version 1 of the database gave it.
std::set<std::string> parts_of_verdict(const Database& database, const Target& target,
                                       const std::string& kernels);

/// The descriptions of the models that have this file name, and no task or source nodes but these.
std::vector<std::string> parts_of_model(const Database& database, const std::string& name,
                                        const std::set<std::string>& tasks,
                                        const std::set<SourceText>& sources);

bool is_task(const std::string& part);

/// Stands for a kernel without showing its text.
std::string kernel_key(const std::string& text);

/// Some of a database's parts: those that any field selects.
struct Scope {
  std::set<std::string> parts;
  std::set<std::string> kernels;  ///< By `kernel_key`; their tasks at any size, on any target.
  std::set<std::string> models;   ///< By the name of the file; their descriptions and tasks.
  std::string id;                 ///< The start of the id of one task, or of one of its records.
  bool everything = false;        ///< It also disregards what was pruned; see `fingerprints`.
};

/// For each part, a hash of its content. Unless the scope is everything, measurements that were
/// pruned count as present, so that they do not come back.
std::map<std::string, int64_t> fingerprints(const Database& database, const Scope& scope);

/// For the hash of each measurement of a task, its row, or `pruned_row`. Later ones have higher
/// rows.
std::map<int64_t, int64_t> measurement_rows(const Database& database, const std::string& task_key);
inline constexpr int64_t pruned_row = 0;

/// Notes the hashes of all measurements that were pruned from a task. Call it in a transaction.
void remember_pruned(Database& database, const std::string& task_key,
                     const std::vector<int64_t>& hashes);

}  // namespace hone
