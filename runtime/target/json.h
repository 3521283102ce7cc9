#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/target/target.h"

namespace hone {

/// One line of JSON. Equal targets give equal text, so it can serve as a key.
std::string to_json(const Target& target);

/// Reads what `to_json` or `hone target --json` wrote, ignoring fields that it does not know.
/// Throws `InputError`.
Target parse_target(std::string_view json);

/// For people: "x86_64-linux-gnu:znver4, 2 threads", or "cuda:Orin, sm_87, 8 units".
std::string describe(const Target& target);

struct TargetDifference {
  std::string field;  ///< As the JSON names it.
  std::string first;  ///< For `features`, those that the other target lacks.
  std::string second;
};

/// The fields in which two targets differ.
std::vector<TargetDifference> differences(const Target& first, const Target& second);

std::vector<std::string> differing_fields(const Target& first, const Target& second);

}  // namespace hone
