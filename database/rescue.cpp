// Outliving what people do to a database's file while it is open.
#include "database/exchange.h"
#include "database/rows.h"
#include "database/schema.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

Database open_at_or_beside(const fs::path& file, const DatabaseOptions& options) {
  try {
    return Database::open(file, options);
  } catch (const InputError& error) {
    options.notify(error.what());
    return Database::open(fs::path(file).concat(".rescued"), options);
  }
}

void copy_all(Database& database, const Database& from) {
  merge(database, from);
  const Transaction transaction(database.connection(), Transaction::Intent::write);
  for (const char* kind : {pruned_kind, tracker_kind}) {
    for (const Fact& fact : select_facts(from.connection(), "kind = ?1", kind))
      insert_fact(database.connection(), fact);
  }
  transaction.commit();
}

}  // namespace

void Database::follow_file() {
  if (!connection_->has_lost_its_file()) return;
  // Should a later step fail, the copy serves until the next call tries again.
  if (!connection_->is_orphan()) connection_ = connection_->abandon_file();
  migrate(*connection_);
  const fs::path& file = connection_->absolute_path();
  const DatabaseOptions& options = connection_->options();
  Database successor = open_at_or_beside(file, options);
  copy_all(successor, *this);
  options.notify(fmt::format(
      "the tuning database {} was deleted or replaced while in use; its results are kept in {}",
      file.string(), successor.connection().path().string()));
  *this = std::move(successor);
}

void Database::rest() {
  if (!connection_->is_writer() || connection_->has_lost_its_file() || !connection_->checkpoint())
    return;
  // A frozen connection has no lock or side file, and keeps the content of a deleted file readable.
  auto frozen = std::make_unique<Connection>(connection_->absolute_path(), Connection::Mode::frozen,
                                             connection_->options());
  if (!connection_->has_lost_its_file()) connection_ = std::move(frozen);
}

void Database::wake() {
  follow_file();
  if (connection_->is_writer()) return;
  Database opened = open(connection_->absolute_path(), connection_->options());
  follow_file();  // It may have gone just now.
  if (!connection_->is_writer()) *this = std::move(opened);
}

}  // namespace hone
