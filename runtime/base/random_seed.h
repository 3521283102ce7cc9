#pragma once

#include <cstdint>
#include <string_view>

namespace hone {

/// The optional `i64` input from which a model's random operators take their numbers. The C API
/// draws a new value for each call that leaves it out.
inline constexpr std::string_view random_seed_input = "random_seed";

/// Its default, which tells it from a model's own input of that name. It spells "honeseed".
inline constexpr int64_t unset_seed = 0x686f6e6573656564;

}  // namespace hone
