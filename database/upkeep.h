#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "database/database.h"

/// Looking after a database.
namespace hone {

/// As `Database::open_read_only`, but a missing file is an `InputError`.
Database open_existing(const std::filesystem::path& path);

struct DatedTrial {
  StoredTrial trial;
  double time = 0;  ///< Seconds since 1970, for reports only.
};

/// Every measurement of the task, the oldest first.
std::vector<DatedTrial> history_of(const Database& database, const std::string& task_key);

/// The record, or the key of the task, whose id starts with `prefix`. Throws `InputError` unless
/// there is exactly one.
std::variant<Record, std::string> find_by_id(const Database& database, const std::string& prefix);

/// Writes one consistent file, even while others write to the database. It replaces `file` only if
/// that is a tuning database with no measurement that the copy lacks.
void back_up(const Database& database, const std::filesystem::path& file);

/// Keeps each task's best record, its defaults, its wrong results and whatever a newer generator
/// measured, and gives the space of the rest back. Returns how many records went.
int64_t prune(Database& database, int generator);

/// What is wrong with the file, its ids or its counts; nothing if it is sound.
std::vector<std::string> find_damage(const Database& database);

}  // namespace hone
