#pragma once

#include <cstdint>

namespace hone {

/// What picks the next schedules to try. Each starts from the default.
enum class Strategy : uint8_t {
  model,     ///< Evolution, ranked by the learned cost model.
  analytic,  ///< The same evolution, ranked by the analytic model alone.
  random,    ///< Uniform samples of the space.
};

}  // namespace hone
