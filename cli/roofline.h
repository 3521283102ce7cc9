#pragma once

#include <string>

#include "cli/json.h"
#include "session/timing/roofline.h"

namespace hone::cli {

inline Json roofline_json(const Roofline& roofline) {
  Json json{{"gflops", roofline.flops_per_second / 1e9},
            {"int8_gops", roofline.flops_per_second * roofline.integer_speedup / 1e9}};
  for (size_t i = 0; i < roofline.levels.size(); ++i) {
    json["gbytes_per_second"][roofline.level_name(i)] = roofline.levels[i].bytes_per_second / 1e9;
  }
  return json;
}

inline std::string roofline_text(const Roofline& roofline) {
  std::string text = fmt::format("{:.1f} GFLOP/s", roofline.flops_per_second / 1e9);
  for (size_t i = 0; i < roofline.levels.size(); ++i) {
    text += fmt::format(", {:.1f} GB/s from {}", roofline.levels[i].bytes_per_second / 1e9,
                        roofline.level_name(i));
  }
  return text;
}

}  // namespace hone::cli
