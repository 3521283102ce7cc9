#pragma once

#include <cstddef>
#include <functional>

namespace hone {

/// Calls `work` with 0 to `count` - 1, on all of this machine's cores. Once every call that began
/// has ended, rethrows the exception of the first that failed.
void for_each_in_parallel(size_t count, const std::function<void(size_t)>& work);

}  // namespace hone
