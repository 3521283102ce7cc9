#include "runtime/base/error.h"

namespace hone {

void throw_broken_invariant(std::string_view what, const char* file, int line) {
  throw BrokenInvariant(fmt::format("a bug in Hone: check `{}` failed at {}:{}", what, file, line));
}

}  // namespace hone
