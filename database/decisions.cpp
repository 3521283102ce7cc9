#include "database/decisions.h"

#include <nlohmann/json.hpp>

#include "database/rows.h"
#include "runtime/base/json.h"
#include "runtime/target/json.h"

namespace hone {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Weighed, region, alternative, ratio, is_timed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredRegions, chosen, weighed, has_timed_precisions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NarrowLayer, region, label, gains)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Mix, chosen, kernels, error, least_budget, speedup)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredMixes, model, samples, budget, precision, searches, layers,
                                   mixes)

namespace {

using Json = nlohmann::json;

constexpr const char* regions_kind = "regions";
constexpr const char* mixes_kind = "mixes";

StoredRegions parse_regions(const std::string& text) try {
  return parse_json(text).get<StoredRegions>();
} catch (const Json::exception& error) {
  throw InputError("the stored regions of a model are damaged: {}", message_of(error));
}

StoredMixes parse_mixes(const std::string& text) try {
  const Json json = parse_json(text);
  auto mixes = json.get<StoredMixes>();
  mixes.target = parse_target(json.at("target").get<std::string>());
  return mixes;
} catch (const Json::exception& error) {
  throw InputError("the stored mixes of a model are damaged: {}", message_of(error));
}

void store_fact(Database& database, const char* kind, const std::string& key, const Json& json) {
  const Transaction transaction(database.connection(), Transaction::Intent::write);
  revise_fact(database.connection(), kind, key,
              json.dump(-1, ' ', false, Json::error_handler_t::replace));
  transaction.commit();
}

}  // namespace

bool StoredMixes::has_searched(double for_budget, const std::string& for_precision) const {
  return std::ranges::count(searches, fmt::format("{} {}", for_budget, for_precision)) > 0;
}

void StoredMixes::finish_search() { searches.push_back(fmt::format("{} {}", budget, precision)); }

StoredRegions regions_in(const Database& database, const std::string& key) {
  const std::optional<Fact> fact = find_fact(database.connection(), regions_kind, key);
  return fact ? parse_regions(fact->value) : StoredRegions{};
}

std::optional<StoredMixes> mixes_in(const Database& database, const std::string& key) {
  const std::optional<Fact> fact = find_fact(database.connection(), mixes_kind, key);
  return fact ? std::optional(parse_mixes(fact->value)) : std::nullopt;
}

std::vector<StoredMixes> mixes_in(const Database& database) {
  std::vector<StoredMixes> all;
  for (const Fact& fact : select_facts(database.connection(), "kind = ?1", mixes_kind))
    all.push_back(parse_mixes(fact.value));
  return all;
}

void verify_decisions(const std::string& kind, const std::string& value) {
  if (kind == regions_kind) parse_regions(value);
  if (kind == mixes_kind) parse_mixes(value);
}

void store(Database& database, const std::string& key, const StoredRegions& regions) {
  store_fact(database, regions_kind, key, regions);
}

void store(Database& database, const std::string& key, const StoredMixes& mixes) {
  Json json = mixes;
  json["target"] = to_json(mixes.target);
  store_fact(database, mixes_kind, key, json);
}

std::string part_of_regions(const std::string& key) { return Fact{regions_kind, key}.part(); }

std::string part_of_mixes(const std::string& key) { return Fact{mixes_kind, key}.part(); }

}  // namespace hone
