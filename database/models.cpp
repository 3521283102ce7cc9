#include "database/models.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "database/rows.h"
#include "runtime/base/error.h"
#include "runtime/base/json.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr const char* kind = "model";

}  // namespace

StoredModel parse_model(const std::string& text) try {
  const Json json = parse_json(text);
  StoredModel model{.name = json.at("name"), .sizes = json.at("dims")};
  for (const Json& part : json.at("tasks")) {
    model.parts.push_back({part.at("key"), part.at("name"), part.at("calls")});
  }
  return model;
} catch (const Json::exception& error) {
  throw InputError("the description of a model is damaged: {}", message_of(error));
}

void remember_model(Database& database, const StoredModel& model) {
  Json tasks = Json::array();
  for (const StoredModel::Part& part : model.parts) {
    tasks.push_back({{"key", part.task}, {"name", part.name}, {"calls", part.calls}});
  }
  const Json json{{"name", model.name}, {"dims", model.sizes}, {"tasks", tasks}};
  const std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  const Transaction transaction(database.connection(), Transaction::Intent::write);
  insert_fact(database.connection(), {kind, key_of_text(text), 1, text});
  transaction.commit();
}

std::vector<StoredModel> models_in(const Database& database) {
  std::vector<StoredModel> models;
  for (const Fact& fact : select_facts(database.connection(), "kind = ?1", kind))
    models.push_back(parse_model(fact.value));
  std::stable_sort(models.begin(), models.end(),
                   [](const StoredModel& a, const StoredModel& b) { return a.name < b.name; });
  return models;
}

}  // namespace hone
