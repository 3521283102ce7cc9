#pragma once

#include <optional>
#include <vector>

#include "tuner/moves.h"
#include "tuner/problem.h"

/// Moves that keep to a problem's constraints. Where it allows every point, they are the plain
/// ones.
namespace hone::tuner {

/// The point itself if it is allowed. Otherwise the nearest allowed one that differs from it in one
/// choice, other than the choice `fixed`. Nothing if there is none.
std::optional<Point> repair(const Problem& problem, const Point& point,
                            std::optional<size_t> fixed = {});

/// The points reached by moving one choice up to `reach` steps either way, and then repairing.
/// With `a * b == 64`, doubling `a` so halves `b`. An option that cannot be repaired is no step.
std::vector<Point> neighbours(const Problem& problem, const Point& point, size_t reach);

/// Uniform over the allowed points. Nothing if many draws find none.
std::optional<Point> random_allowed_point(const Problem& problem, Random& random);

}  // namespace hone::tuner
