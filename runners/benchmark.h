#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "runtime/base/tensor.h"
#include "runtime/vm/executor.h"

/// Timing whole modules on this device.
namespace hone {

using Milliseconds = std::chrono::duration<double, std::milli>;

/// For each of a function's inputs, the tensor that the user gave, if any.
using GivenInputs = std::vector<std::optional<Tensor>>;

/// The sizes of the symbolic dimensions that the given inputs show.
Dimensions dimensions_of(const FunctionSignature& function, const GivenInputs& given);

/// The inputs of "main": those given, and seeded random ones for the rest. Floats lie between -1
/// and 1; integers are 0 or 1, which serves as an index and as a mask.
std::vector<Tensor> complete_inputs(const Module& module, const GivenInputs& given,
                                    const Dimensions& dimensions);

struct Timing {
  Milliseconds median{};
  Milliseconds min{};
  Milliseconds low{};  ///< With `high`, a 95% confidence interval of the median.
  Milliseconds high{};
  int64_t runs = 0;
  std::vector<Milliseconds> rounds;  ///< The median of each, in order.
  Milliseconds p90{};                ///< No more than a tenth of the calls took longer.
  Milliseconds p99{};
  Milliseconds max{};
};

/// One time over another, with its 95% confidence interval.
struct Ratio {
  double median = 1;
  double low = 1;
  double high = 1;

  /// Two copies of one module can differ by this much, from where they lie in memory.
  static constexpr double least_difference = 0.01;

  bool is_slower() const { return low > 1 + least_difference; }
  bool is_faster() const { return high < 1 - least_difference; }
};

/// Compares round with round, so both must come from one `time_in_turns`.
Ratio ratio_of(const Timing& timing, const Timing& baseline);

Milliseconds median_of(std::vector<Milliseconds> times);

/// Consecutive calls run at much the same speed, so they are not independent evidence. The interval
/// therefore rests on the median of each round alone, by the sign test, which assumes no
/// distribution. It needs at least six rounds.
Timing summarize(const std::vector<std::vector<Milliseconds>>& rounds);

/// Times each call for about `time_each`, and at least six times. They take turns, so that a
/// machine that changes speed treats them alike. The caller holds the `HostLock`.
std::vector<Timing> time_in_turns(std::span<const std::function<void()>> calls,
                                  Milliseconds time_each);

/// A call that says how long it took, as one on a GPU must.
using TimedCall = std::function<Milliseconds()>;

/// They refer to `calls`, which come to share their tensors where they can: which pages a tensor
/// happens to get can change a call's time by several percent.
std::vector<TimedCall> timers_of(std::span<SavedCall> calls);

inline constexpr int usual_rounds = 20;

std::vector<Timing> time_in_turns(std::span<const TimedCall> calls, Milliseconds time_each,
                                  int most_rounds = usual_rounds);

}  // namespace hone
