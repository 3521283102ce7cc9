#include "runtime/vm/demand.h"

#include <utility>

namespace hone::vm {

bool Demand::end_call() {
  held_ = held_bytes();
  const int64_t needed = std::exchange(this_call_, 0);
  if (given_back_ > 0 && needed > given_back_ / 2) {
    wait_ = std::min(2 * wait_, longest_wait);
    given_back_ = 0;
  }
  const bool is_small = held_ > always_kept_bytes && needed <= held_ / 2;
  small_calls_ = is_small ? small_calls_ + 1 : 0;
  if (small_calls_ < wait_) return false;
  small_calls_ = 0;
  given_back_ = std::exchange(held_, 0);
  return true;
}

}  // namespace hone::vm
