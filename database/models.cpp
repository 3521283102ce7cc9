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

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

StoredModel parse_model(const std::string& text) try {
  const Json json = parse_json(text);
  StoredModel model{.name = json.at("name"), .sizes = json.at("dims")};
  for (const Json& part : json.at("tasks")) {
    model.parts.push_back({part.at("key"),
                           part.at("name"),
                           part.at("calls"),
                           {part.value("layers", ""), part.value("nodes", Json::array())}});
  }
  for (const Json& timing : json.value("timings", Json::array())) {
    model.timings.push_back({timing.at("dims"), timing.at("untuned"), timing.at("old"),
                             timing.at("new"), timing.at("kept")});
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
  Json json{{"name", model.name}, {"dims", model.sizes}, {"tasks", tasks}};
  const std::string key = key_of_text(text_of(json));
  for (size_t i = 0; i < model.parts.size(); ++i) {
    json["tasks"][i]["layers"] = model.parts[i].sources.summary;
    json["tasks"][i]["nodes"] = model.parts[i].sources.nodes;
  }
  for (const StoredModel::Timing& timing : model.timings) {
    json["timings"].push_back({{"dims", timing.sizes},
                               {"untuned", timing.untuned_seconds},
                               {"old", timing.old_seconds},
                               {"new", timing.new_seconds},
                               {"kept", timing.kept}});
  }
  const Transaction transaction(database.connection(), Transaction::Intent::write);
  revise_fact(database.connection(), kind, key, text_of(json));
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
