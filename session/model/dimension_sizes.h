#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/vm/module.h"

namespace hone {

/// What `--dim` gives: the sizes of interest for the symbolic dimensions. Each entry holds sizes
/// that go together, so `--dim a=1,2 --dim b=3:c=4` is {a=1}, {a=2}, {b=3, c=4}.
using DimensionSizes = std::vector<Dimensions>;

/// Each dimension that is named, with its sizes in the order given.
std::map<std::string, std::vector<int64_t>> sizes_by_name(const DimensionSizes& sizes);

/// Throws `InputError` when a size is given for anything but one of `dimensions`.
void require_dimensions(const std::vector<std::string>& dimensions, const DimensionSizes& sizes);

/// Every way to give each named dimension one size by joining entries. Throws `InputError` if an
/// entry is part of none.
std::vector<Dimensions> combinations(const DimensionSizes& sizes);

/// The same, but it throws `InputError` unless just these dimensions are named.
std::vector<Dimensions> combinations(const std::vector<std::string>& dimensions,
                                     const DimensionSizes& sizes);

/// As `--dim` takes them: "past=512:seq=1".
std::string to_text(const Dimensions& sizes);

}  // namespace hone
