#pragma once

#include <string>

#include "compiler/module/build_module.h"

namespace hone {

/// A model as code that a C program links, with no runtime.
struct StaticLibrary {
  std::string archive;
  std::string header;
};

/// What the C names of a library with this stem start with.
std::string library_name(const std::string& stem);

/// Throws `InputError` if no library could be made of the program, which has been through the
/// passes. `bounds` has the greatest size of each symbolic dimension.
void require_fit_for_library(const Program& program, const Target& target,
                             const Dimensions& bounds);

/// The build's prefix must be `name`. Throws `InputError` if a tensor has no greatest size.
StaticLibrary link_library(Build build, const std::string& name, const Dimensions& bounds);

}  // namespace hone
