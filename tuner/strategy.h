#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/base/error.h"

namespace hone::tuner {

/// What picks the next candidates to try. Each starts from the default.
enum class Strategy : uint8_t {
  model,     ///< Evolution, ranked by the learned cost model.
  analytic,  ///< The same evolution, ranked by the analytic model alone, if there is one.
  random,    ///< Uniform samples of the space.
};

inline Strategy parse_strategy(std::string_view name) {
  if (name == "model") return Strategy::model;
  if (name == "analytic") return Strategy::analytic;
  if (name == "random") return Strategy::random;
  throw InputError("unknown strategy {}; choose from model, analytic and random", name);
}

}  // namespace hone::tuner
