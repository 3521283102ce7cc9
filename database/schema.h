#pragma once

#include "database/connection.h"

namespace hone {

/// The version of the schema in the file, or 0 if the file holds nothing yet. Throws `InputError`
/// for another program's file, or a newer Hone's.
int schema_version_of(Database::Connection& connection);

/// Whether `migrate` has nothing to do.
bool is_up_to_date(Database::Connection& connection);

/// Creates the schema, or brings it and the records to the present version, all at once.
void migrate(Database::Connection& connection);

}  // namespace hone
