#pragma once

#include <random>
#include <span>
#include <vector>

#include "tuner/problem.h"

/// Ways to get from points of a space to others, without regard to constraints.
namespace hone::tuner {

using Random = std::mt19937_64;

/// From 0 to `count` - 1.
size_t pick(size_t count, Random& random);

Point random_point_in(std::span<const Family> families, size_t family, Random& random);

/// Uniform over the whole space, so large families come up more often.
Point random_point(std::span<const Family> families, Random& random);

/// Changes a choice or a few, mostly to adjacent options.
Point mutate(std::span<const Family> families, Point point, Random& random);

/// Takes each choice from either parent. From another family, `second` lends the options that
/// `first`'s family has under the same names.
Point cross(std::span<const Family> families, Point first, const Point& second, Random& random);

/// The point of `fallback`'s family that agrees with `point` wherever the two families have a
/// choice and an option of the same names, and with `fallback` elsewhere.
Point translate(std::span<const Family> families, const Point& point, Point fallback);

}  // namespace hone::tuner
