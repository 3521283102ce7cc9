#pragma once

#include <string_view>

namespace hone {

/// The optional `i64` input from which a model's random operators take their numbers. The C API
/// draws a new value for each call that leaves it out.
inline constexpr std::string_view random_seed_input = "random_seed";

}  // namespace hone
