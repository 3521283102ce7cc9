#pragma once

#include <string>
#include <vector>

#include "database/decisions.h"
#include "session/model/decisions.h"

/// Reading the stored mixes of precisions.
namespace hone {

/// Whether an alternative of a precision may be used with `--max-error`, given `--precision`.
bool allows(AllowedPrecision precision, const std::string& alternative);

/// The fastest that serves `budget`. Null if there is none.
const Mix* fastest_within(const StoredMixes& stored, double budget,
                          AllowedPrecision precision = AllowedPrecision::full);

/// A layer that a mix keeps wider than it would be fastest in.
struct WideLayer {
  std::string label;
  std::string alternative;
  std::string fastest;
  double loss = 0;  ///< A share of the model's time in `f32`.
};

/// The greatest loss first.
std::vector<WideLayer> wide_layers(const StoredMixes& stored, const Mix& mix);

/// How many layers take each alternative: "40 bf16, 12 f32".
std::string describe(const StoredMixes& stored, const Mix& mix);

}  // namespace hone
