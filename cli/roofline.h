#pragma once

#include <string>

#include "api/roofline.h"
#include "cli/json.h"

namespace hone::cli {

inline std::string level_name(const Roofline& roofline, size_t level) {
  return level + 1 == roofline.levels.size() ? "memory" : fmt::format("L{}", level + 2);
}

inline Json roofline_json(const Roofline& roofline) {
  Json json{{"gflops", roofline.flops_per_second / 1e9}};
  for (size_t i = 0; i < roofline.levels.size(); ++i) {
    json["gbytes_per_second"][level_name(roofline, i)] = roofline.levels[i].bytes_per_second / 1e9;
  }
  return json;
}

inline std::string roofline_text(const Roofline& roofline) {
  std::string text = fmt::format("{:.1f} GFLOP/s", roofline.flops_per_second / 1e9);
  for (size_t i = 0; i < roofline.levels.size(); ++i) {
    text += fmt::format(", {:.1f} GB/s from {}", roofline.levels[i].bytes_per_second / 1e9,
                        level_name(roofline, i));
  }
  return text;
}

}  // namespace hone::cli
