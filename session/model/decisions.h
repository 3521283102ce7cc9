#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "compiler/passes/region.h"

namespace hone {

/// What `--precision` lets an `f32` model's products narrow to.
enum class AllowedPrecision : uint8_t { full, tf32, bf16, f16 };

/// As `--precision` takes it; an empty name is the full precision. Throws `InputError`.
AllowedPrecision parse_precision(std::string_view name);
std::string_view to_string(AllowedPrecision precision);

/// The region's kind and name, as in "fusion scores". It is a stored format.
std::string key_of(const Region& region);

/// Which alternative each of a model's regions takes.
struct Decisions {
  /// By `key_of`. A region that is missing, or that no longer has that alternative, takes its
  /// default, or the first that narrows to `precision`.
  std::map<std::string, std::string> chosen;
  AllowedPrecision precision = AllowedPrecision::full;

  size_t choose(const Region& region) const;

  bool operator==(const Decisions&) const = default;
};

}  // namespace hone
