#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "database/database.h"
#include "database/side_files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hone {

/// The rows of a running statement, which is reset when they are destroyed.
class Rows {
 public:
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  /// Moves to the first row, or the next.
  bool next();

  bool is_null(int column) const;
  int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const;

 private:
  friend class Database::Connection;
  Rows(const Database::Connection& connection, sqlite3_stmt* statement)
      : connection_(&connection), statement_(statement) {}

  const Database::Connection* connection_;
  sqlite3_stmt* statement_;
};

/// An SQLite connection that caches its statements and turns SQLite's codes into Hone's errors.
class Database::Connection {
 public:
  enum class Mode : uint8_t {
    create,
    existing,
    frozen,  ///< Takes no lock and makes no side files, so it works in a read-only folder.
    empty,   ///< In memory; the path serves only for messages.
  };

  Connection(std::filesystem::path path, Mode mode, DatabaseOptions options = {});
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  const std::filesystem::path& path() const { return path_; }
  /// The path as it was meant, even if the process has since changed its folder.
  const std::filesystem::path& absolute_path() const { return absolute_path_; }
  const DatabaseOptions& options() const { return options_; }
  bool is_writer() const { return mode_ == Mode::create; }

  /// Runs statements that take no values.
  void execute(const std::string& script) const;

  /// Binds `values` to ?1, ?2 and so on. The same text must not be running already.
  template <typename... Values>
  Rows query(const std::string& sql, const Values&... values) {
    sqlite3_stmt* statement = prepare(sql);
    [[maybe_unused]] int position = 0;
    (bind(statement, ++position, values), ...);
    return {*this, statement};
  }

  /// Returns how many rows it changed.
  template <typename... Values>
  int64_t change(const std::string& sql, const Values&... values) {
    query(sql, values...).next();
    return changes();
  }

  /// The first column of the first row, which must exist.
  template <typename... Values>
  int64_t integer(const std::string& sql, const Values&... values) {
    Rows rows = query(sql, values...);
    rows.next();
    return rows.integer(0);
  }

  /// Lets readers and a writer overlap. The log is moved into the file when the connection closes.
  void use_write_ahead_log();

  /// Moves what this connection has logged into the file. Returns false if others are in the way.
  bool checkpoint();

  /// Whether the file or its log was deleted or replaced.
  bool has_lost_its_file() const;
  /// For a connection that has lost its file: removes its side files, and returns an orphan. That
  /// is a copy in memory, which counts as having lost the file too.
  std::unique_ptr<Connection> abandon_file();
  bool is_orphan() const { return is_orphan_; }

  /// Whether SQLite would start a write-ahead log even to read the file, unless it is frozen.
  bool is_marked_for_log() const;

  /// Writes the present state to a new file.
  void copy_to(const std::filesystem::path& file) const;
  void copy_to(const Connection& copy) const;

  /// Closing will not touch a write-ahead log that is another program's.
  void leave_log_alone() const;

 private:
  friend class Rows;
  friend class Transaction;

  using Clock = std::chrono::steady_clock;

  /// Sleeps a moment and returns true, unless it has waited long enough for another process.
  bool keeps_waiting(Clock::time_point since);
  /// Returns false if it could not begin, or failed.
  bool try_checkpoint();
  sqlite3_stmt* prepare(const std::string& sql);
  void bind(sqlite3_stmt* statement, int position, int64_t value) const;
  void bind(sqlite3_stmt* statement, int position, int value) const;
  void bind(sqlite3_stmt* statement, int position, double value) const;
  void bind(sqlite3_stmt* statement, int position, std::string_view value) const;
  int64_t changes() const;
  void check(int code) const;

  std::filesystem::path path_;
  std::filesystem::path absolute_path_;
  Mode mode_;
  DatabaseOptions options_;
  std::shared_ptr<sqlite3> handle_;
  std::map<std::string, sqlite3_stmt*> statements_;
  SideFiles side_files_;
  Clock::time_point busy_since_;
  bool has_told_of_wait_ = false;
  bool has_logged_ = false;  ///< Since its last complete checkpoint.
  bool is_orphan_ = false;
};

/// Rolls back unless it is committed.
class Transaction {
 public:
  enum class Intent : uint8_t {
    read,   ///< All queries see one state.
    write,  ///< Waits for other writers first.
  };

  Transaction(Database::Connection& connection, Intent intent);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit() const { connection_->execute("COMMIT"); }

 private:
  Database::Connection* connection_;
};

}  // namespace hone
