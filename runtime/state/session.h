#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/state/carried.h"
#include "runtime/state/decoder.h"
#include "runtime/vm/executor.h"

namespace hone {

namespace vm {
class Outputs;
}

/// Carries a function's state from each call to the next, on the module's device.
///
/// The function's caches grow in place if all of them are carried. State that was not set starts
/// empty along the axis that grows, and as zeros or its default if none does. A decoder is also
/// given its mask and positions.
///
/// Failures throw `InputError`, and leave the state as it was. Any executor may make a call, but
/// only one at a time.
class Session {
 public:
  /// With no `pairs`, it finds them by the usual names. `capacity` bounds `length()`.
  Session(Module module, int64_t capacity, std::vector<StatePair> pairs = {},
          std::string_view function = "main");

  /// The inputs and outputs that are left to the caller.
  const FunctionSignature& signature() const { return signature_; }

  std::vector<Tensor> run(Executor& executor, std::span<const Tensor> inputs);
  /// Allocates nothing on a CPU, except when the executor's working memory must grow.
  void run_into(Executor& executor, std::span<const Tensor> inputs,
                std::span<const Tensor> outputs);
  /// Only updates the state, and skips the work that this does not need. A decoder takes a long
  /// prompt in pieces.
  void feed(Executor& executor, std::span<const Tensor> inputs);

  /// The tokens that a decoder has seen, or else the extent of the first state that grows.
  int64_t length() const { return length_; }
  int64_t capacity() const { return capacity_; }

  /// Forgets all state, and all that was set.
  void reset();
  /// Whether all that a call changes is caches that grow in place, as `truncate` needs.
  bool has_only_caches() const;
  void truncate(int64_t length);

  /// Copies `value` to an input that the caller does not give: state, or a decoder's mask or
  /// positions, which then keep that value.
  void set(std::string_view input, const Tensor& value);
  Tensor get(std::string_view input) const;

 private:
  /// An input that the session gives.
  struct Held {
    size_t input = 0;
    std::optional<size_t> output;
    state::Carried tensor;
    std::optional<state::SuppliedInput> supplied;  ///< Serves while `tensor` is not set.
  };
  struct Route {
    bool is_held = false;
    size_t number = 0;  ///< In `held_`, or else in `signature_.outputs`.
  };
  class Router;

  void hold(const StatePair& pair);
  std::optional<size_t> growing_axis(size_t input, std::optional<size_t> output) const;
  size_t find_held(std::string_view input) const;
  const Held* first_growing() const;
  Tensor first_value(const Held& held, std::span<const Tensor> inputs) const;
  /// The tokens that a decoder is given. It checks them against the capacity.
  const Tensor* checked_tokens(std::span<const Tensor> inputs) const;
  void call(Executor& executor, std::span<const Tensor> inputs, vm::Outputs* outputs);

  Module module_;
  const FunctionSignature* whole_;
  const vm::Function* code_;
  int64_t capacity_;
  bool is_decoder_;
  bool grows_in_place_ = false;
  std::vector<Held> held_;
  FunctionSignature signature_;
  std::vector<size_t> given_;      ///< The number of each of `signature_.inputs` in the function.
  std::vector<Route> routes_;      ///< For each of the function's outputs.
  std::vector<vm::Value> values_;  ///< Kept for their capacity.
  int64_t length_ = 0;
};

}  // namespace hone
