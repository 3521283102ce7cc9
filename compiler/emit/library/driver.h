#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/base/tensor.h"
#include "runtime/vm/sizes.h"

/// The function of a static library that does a virtual machine's work. Every tensor has its place
/// before the call, with room for the greatest sizes.
namespace hone::library {

/// What that function returns. The first two are those of `KernelStatus`.
enum class Status : int32_t { ok, index_out_of_range, bad_size, out_of_memory };

struct Address {
  enum class Base : uint8_t {
    argument,  ///< The caller's tensor `number`, among the inputs and then the outputs.
    weight,
    arena,  ///< From `number` bytes on.
    state,  ///< Likewise, in the part of the arena that is never reused.
  };

  Base base = Base::arena;
  int64_t number = 0;
  std::optional<vm::SizeId> offset;  ///< Further bytes.

  bool operator==(const Address&) const = default;
};

/// Returns `Status::bad_size` unless the condition holds.
struct Check {
  vm::SizeId condition;
};

struct Assign {
  int32_t variable;
  vm::SizeId value;
};

struct Label {
  int32_t number;
};

struct Jump {
  int32_t label;
  /// It jumps only if that size, or the byte at that address, is 0.
  std::variant<std::monostate, vm::SizeId, Address> unless;
};

struct Copy {
  Address to;
  Address from;
  vm::SizeId bytes;
};

struct Launch {
  std::string symbol;
  std::vector<Address> buffers;
  std::vector<vm::SizeId> sizes;
  Address scratch;
};

using Step = std::variant<Check, Assign, Label, Jump, Copy, Launch>;

struct Argument {
  std::string name;  ///< The model's own, which may be any text.
  vm::Type type;
  int64_t most_elements = 0;
  std::optional<size_t> default_weight;  ///< What a null pointer stands for.
};

struct Driver {
  /// Its first variables are the model's dimensions, which the caller passes.
  vm::SizeTable sizes;
  std::vector<int64_t> bounds;  ///< For each of those.
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  std::vector<Step> steps;
  std::vector<Tensor> weights;

  // The arena holds these in order. Each is a multiple of `buffer_alignment`.
  int64_t tensor_bytes = 0;
  int64_t state_bytes = 0;
  int64_t thread_bytes = 0;  ///< For each thread.

  /// What the caller's arena needs besides its threads' bytes. It may start at any address.
  int64_t common_bytes() const { return tensor_bytes + state_bytes + buffer_alignment; }
};

}  // namespace hone::library
