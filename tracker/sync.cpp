#include "tracker/sync.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "database/exchange.h"
#include "runtime/base/error.h"
#include "runtime/base/json.h"

namespace hone {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scope, parts, kernels, models, id, everything)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Excerpt, part, rows, name)

namespace {

using Json = nlohmann::json;
using rpc::Topic;

constexpr size_t page_bytes = 256 << 10;
constexpr size_t entries_in_page = 10'000;
constexpr size_t rows_in_request = 500;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// The entries that follow the request's "after", as an array of pairs.
template <typename Key>
rpc::Answer page_of(const std::map<Key, int64_t>& listing, const Json& request) {
  auto entry = request.contains("after") ? listing.upper_bound(request["after"].get<Key>())
                                         : listing.begin();
  Json page = Json::array();
  for (; entry != listing.end() && page.size() < entries_in_page; ++entry)
    page.push_back(Json(*entry));
  return {.text = text_of(page), .cursor = entry == listing.end() ? 0 : 1};
}

struct Stopped : std::exception {};

/// A database, here or at the tracker, that answers queries.
using Side = std::function<rpc::Answer(rpc::Query)>;

Side local_side(Database& database, const std::stop_token& stop) {
  return [&database, stop](const rpc::Query& query) {
    if (stop.stop_requested()) throw Stopped();
    return answer_from(database, query);
  };
}

Side tracker_side(rpc::Client& client, const std::stop_token& stop) {
  return [&client, stop](rpc::Query query) {
    std::optional<rpc::Answer> answer = client.ask(std::move(query), stop);
    if (!answer) throw Stopped();
    return std::move(*answer);
  };
}

template <typename Key>
std::map<Key, int64_t> list(const Side& side, Topic topic, Json request) {
  std::map<Key, int64_t> listing;
  while (true) {
    const rpc::Answer answer = side({.topic = topic, .text = text_of(request)});
    for (const Json& entry : parse_json(answer.text))
      listing.insert(entry.get<std::pair<Key, int64_t>>());
    if (answer.cursor == 0) return listing;
    request["after"] = listing.rbegin()->first;
  }
}

class Copy {
 public:
  Copy(Side from, Side to, const Scope& scope)
      : from_(std::move(from)), to_(std::move(to)), scope_(&scope) {}

  int64_t run(const std::map<std::string, std::string>& names) {
    try {
      for (const std::string& part : differing_parts()) {
        if (is_task(part)) {
          copy_task(part, names.contains(part) ? names.at(part) : "");
        } else {
          copy_page({part});
        }
      }
    } catch (const Stopped&) {
      return copied_;
    }
    return copied_;
  }

 private:
  std::vector<std::string> differing_parts() const {
    const Json request{{"scope", *scope_}};
    const auto offered = list<std::string>(from_, Topic::fingerprints, request);
    if (offered.empty()) return {};
    const auto held = list<std::string>(to_, Topic::fingerprints, request);
    std::vector<std::string> parts;
    for (const auto& [part, fingerprint] : offered) {
      if (!held.contains(part) || held.at(part) != fingerprint) parts.push_back(part);
    }
    return parts;
  }

  /// The sender's rows, the oldest first.
  std::vector<int64_t> lacking_rows(const std::string& task) const {
    const Json request{{"task", task}};
    const auto held = list<int64_t>(to_, Topic::measurements, request);
    std::vector<int64_t> rows;
    for (const auto& [hash, row] : list<int64_t>(from_, Topic::measurements, request)) {
      const bool is_lacking =
          !held.contains(hash) || (scope_->everything && held.at(hash) == pruned_row);
      if (is_lacking && row != pruned_row) rows.push_back(row);
    }
    std::ranges::sort(rows);
    return rows;
  }

  void copy_task(const std::string& task, const std::string& name) {
    const std::vector<int64_t> rows = lacking_rows(task);
    for (std::span left(rows); !left.empty();) {
      const std::span some = left.first(std::min(left.size(), rows_in_request));
      const int64_t unsent = copy_page({task, {some.begin(), some.end()}, name});
      const size_t sent = some.size() - std::clamp<int64_t>(unsent, 0, std::ssize(some) - 1);
      copied_ += static_cast<int64_t>(sent);
      left = left.subspan(sent);
    }
  }

  /// Returns how many of the last rows did not fit.
  int64_t copy_page(const Excerpt& excerpt) const {
    rpc::Answer page = from_({.topic = Topic::export_part, .text = text_of(excerpt)});
    to_({.topic = Topic::import_lines, .text = std::move(page.text)});
    return page.cursor;
  }

  Side from_;
  Side to_;
  const Scope* scope_;
  int64_t copied_ = 0;
};

}  // namespace

int64_t fetch_results(Database& database, rpc::Client& client, const Scope& scope,
                      const std::stop_token& stop) {
  return Copy(tracker_side(client, stop), local_side(database, stop), scope).run({});
}

int64_t send_results(Database& database, rpc::Client& client, const Scope& scope,
                     const std::map<std::string, std::string>& names, const std::stop_token& stop) {
  return Copy(local_side(database, stop), tracker_side(client, stop), scope).run(names);
}

rpc::Answer answer_from(Database& database, const rpc::Query& query) try {
  if (query.topic == Topic::import_lines) {
    std::istringstream lines(query.text);
    import_lines(database, lines, "the results that were shared");
    return {};
  }
  const Json request = parse_json(query.text);
  if (query.topic == Topic::fingerprints)
    return page_of(fingerprints(database, request.at("scope").get<Scope>()), request);
  if (query.topic == Topic::measurements)
    return page_of(measurement_rows(database, request.at("task")), request);
  Page page = export_excerpt(database, request.get<Excerpt>(), page_bytes);
  return {.text = std::move(page.lines), .cursor = page.rows_left};
} catch (const Json::exception& error) {
  throw Error("a query is malformed: {}", message_of(error));
}

}  // namespace hone
