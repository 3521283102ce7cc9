#pragma once

#include "database/records.h"
#include "session/remote/fleet_request.h"

namespace hone {

/// Builds, checks and times a record's schedule against the default, whether it failed or not, and
/// stores nothing in the caller's database. It may fork, so call it before starting any thread.
/// Throws `InputError` if the device cannot run the record's target.
Measurement replay(const Record& record, const FleetRequest& request);

}  // namespace hone
