#pragma once

#include <map>
#include <stop_token>
#include <string>

#include "database/parts.h"
#include "rpc/client.h"

/// Copying some parts of a database to or from a tracker's. Only the measurements that the receiver
/// lacks travel. Both functions return how many those were, and end early if `stop` is requested.
namespace hone {

int64_t fetch_results(Database& database, rpc::Client& client, const Scope& scope,
                      const std::stop_token& stop = {});

/// A task goes under the name that `names` has for its key, if any.
int64_t send_results(Database& database, rpc::Client& client, const Scope& scope,
                     const std::map<std::string, std::string>& names = {},
                     const std::stop_token& stop = {});

/// The other side of either. Throws `Error`.
rpc::Answer answer_from(Database& database, const rpc::Query& query);

}  // namespace hone
