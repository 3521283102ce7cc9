#pragma once

#include <vector>

#include "cli/json.h"
#include "session/model/kernel_text.h"

namespace hone::cli {

inline Json shapes_json(const KernelShapes& shapes) {
  return {{"inputs", shapes.inputs}, {"outputs", shapes.outputs}};
}

/// A list of nodes for each call.
inline Json sources_json(const std::vector<SourceNodes>& calls) {
  Json json = Json::array();
  for (const SourceNodes& nodes : calls) {
    Json& call = json.emplace_back(Json::array());
    for (const auto& [op, name] : nodes) call.push_back({{"op", op}, {"name", name}});
  }
  return json;
}

}  // namespace hone::cli
