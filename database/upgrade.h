#pragma once

#include <string>

#include "database/rows.h"

/// Version 1 of the database hashed a task's whole target into its key, where the identity is now.
/// Writers must be inside a transaction.
namespace hone {

/// Whether some task still has such a key. A process of the older release that has the file open
/// may add one even after the upgrade.
bool has_former_tasks(Database::Connection& connection);

/// Moves those tasks' trials and facts to their present keys. Tasks whose keys coincide become one.
void rekey_former_tasks(Database::Connection& connection);

/// Remembers that `task` had `key` on `target`, unless that is still its key.
void note_former_key(Database::Connection& connection, const TaskRow& task, const std::string& key,
                     const Target& target);

/// Makes models and verdicts name their tasks by the present keys.
void follow_former_keys(Database::Connection& connection);

/// Those of the tasks that both hold.
void copy_former_keys(Database::Connection& connection, Database::Connection& other);

/// The name under which version 1 stored a verdict on `kernels`, on a target that is now one with
/// `target`.
std::optional<std::string> former_verdict_key(Database::Connection& connection,
                                              const Target& target, const std::string& kernels);

/// A task's key, and a record's id or else an empty string.
using IdMatch = std::pair<std::string, std::string>;

/// The tasks and records whose former ids start with `prefix`, by their present ids.
std::vector<IdMatch> find_former_ids(Database::Connection& connection, const std::string& prefix);

}  // namespace hone
