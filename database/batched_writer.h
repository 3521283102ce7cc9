#pragma once

#include <functional>
#include <vector>

#include "database/connection.h"

namespace hone {

/// Carries out a long series of writes, in order, as many short transactions. SQLite admits one
/// writer at a time, so a single transaction would keep every tuner waiting until its end.
class BatchedWriter {
 public:
  explicit BatchedWriter(Database::Connection& connection) : connection_(&connection) {}

  void post(std::function<void()> write) { writes_.push_back(std::move(write)); }

  /// Commits what was posted if that fills a batch, and then lets other writers in.
  void commit_if_full();
  /// Commits what was posted.
  void commit();

 private:
  Database::Connection* connection_;
  std::vector<std::function<void()>> writes_;
};

}  // namespace hone
