#include "session/model/dimension_sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

bool overlap(const Dimensions& first, const Dimensions& second) {
  return std::ranges::any_of(first, [&](const auto& size) { return second.contains(size.first); });
}

/// Each of `partial`, joined with each entry that gives it a size for `name` if it has none.
std::set<Dimensions> extend(const std::set<Dimensions>& partial, const std::string& name,
                            const DimensionSizes& entries) {
  std::set<Dimensions> longer;
  for (const Dimensions& so_far : partial) {
    if (so_far.contains(name)) longer.insert(so_far);
    for (Dimensions entry : entries) {
      if (!entry.contains(name) || overlap(entry, so_far)) continue;
      entry.insert(so_far.begin(), so_far.end());
      longer.insert(std::move(entry));
    }
    if (longer.size() > limits::size_combinations)
      throw InputError("--dim gives more than {} combinations of sizes", limits::size_combinations);
  }
  return longer;
}

}  // namespace

std::map<std::string, std::vector<int64_t>> sizes_by_name(const DimensionSizes& sizes) {
  std::map<std::string, std::vector<int64_t>> named;
  for (const Dimensions& entry : sizes) {
    for (const auto& [name, size] : entry) named[name].push_back(size);
  }
  return named;
}

void require_dimensions(const std::vector<std::string>& dimensions, const DimensionSizes& sizes) {
  for (const auto& [name, values] : sizes_by_name(sizes)) {
    if (std::ranges::count(dimensions, name) > 0) continue;
    if (dimensions.empty()) throw InputError("--dim {}: the model has no symbolic dimension", name);
    throw InputError("--dim {}: the model's symbolic dimensions are {}", name,
                     fmt::join(dimensions, ", "));
  }
}

std::vector<Dimensions> combinations(const DimensionSizes& sizes) {
  std::set<Dimensions> all{{}};
  for (const auto& [name, values] : sizes_by_name(sizes)) all = extend(all, name, sizes);
  for (const Dimensions& entry : sizes) {
    const auto has_it = [&](const Dimensions& whole) {
      return std::ranges::includes(whole, entry);
    };
    if (std::ranges::any_of(all, has_it)) continue;
    throw InputError(
        "--dim {} is part of no combination of sizes; name all the dimensions that another --dim "
        "links to these",
        to_text(entry));
  }
  return {all.begin(), all.end()};
}

std::vector<Dimensions> combinations(const std::vector<std::string>& dimensions,
                                     const DimensionSizes& sizes) {
  require_dimensions(dimensions, sizes);
  const auto named = sizes_by_name(sizes);
  for (const std::string& name : dimensions) {
    if (!named.contains(name))
      throw InputError("the dimension {0} is symbolic; give its size with --dim {0}=N", name);
  }
  return combinations(sizes);
}

std::string to_text(const Dimensions& sizes) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : sizes) parts.push_back(fmt::format("{}={}", name, size));
  return fmt::to_string(fmt::join(parts, ":"));
}

}  // namespace hone
