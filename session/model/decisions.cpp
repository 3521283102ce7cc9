#include "session/model/decisions.h"

#include <algorithm>
#include <array>

#include "runtime/base/error.h"

namespace hone {
namespace {

constexpr std::array<std::string_view, 4> precision_names{"", "tf32", "bf16", "f16"};
constexpr std::array<std::string_view, 3> kind_names{"layout", "fusion", "precision"};

}  // namespace

AllowedPrecision parse_precision(std::string_view name) {
  const auto* found = std::ranges::find(precision_names, name);
  if (found == precision_names.end())
    throw InputError("unknown precision {}; use bf16, f16 or tf32", name);
  return static_cast<AllowedPrecision>(found - precision_names.begin());
}

std::string_view to_string(AllowedPrecision precision) {
  return precision_names.at(static_cast<size_t>(precision));
}

std::string key_of(const Region& region) {
  return fmt::format("{} {}", kind_names.at(static_cast<size_t>(region.kind)), region.name);
}

size_t Decisions::choose(const Region& region) const {
  const std::vector<std::string>& all = region.alternatives;
  const auto decided = chosen.find(key_of(region));
  auto found = decided == chosen.end() ? all.end() : std::ranges::find(all, decided->second);
  if (found == all.end() && region.kind == Region::Kind::precision &&
      precision != AllowedPrecision::full) {
    found = std::ranges::find_if(
        all, [&](const std::string& name) { return name.starts_with(to_string(precision)); });
  }
  return found == all.end() ? 0 : static_cast<size_t>(found - all.begin());
}

}  // namespace hone
