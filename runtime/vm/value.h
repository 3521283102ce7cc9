#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/base/tensor.h"
#include "runtime/devices/gpu/array.h"
#include "runtime/vm/arena.h"

namespace hone::vm {

struct Closure;

/// What a register holds: a tensor or a closure. Registers are reused from call to call, so `shape`
/// soon has all the capacity that it needs.
struct Value {
  DType dtype = DType::f32;
  std::vector<int64_t> shape;
  Arena::Block block;             ///< Where the elements are, unless they are `borrowed`:
  std::byte* borrowed = nullptr;  ///< a weight, or an input or output of the caller's.
  std::shared_ptr<Closure> closure;
  gpu::Address on_gpu;  ///< In a GPU's module, it takes the place of `borrowed`.
  /// The bytes from `on_gpu` on that kernels may use. A cache has more than its shape shows.
  int64_t gpu_room = 0;

  std::byte* data() const { return block ? block.data() : borrowed; }

  /// Throws `InputError` for a negative or overflowing shape.
  int64_t byte_count() const { return count_elements(dtype, shape) * byte_size(dtype); }

  void borrow(const Tensor& tensor) {
    clear();
    dtype = tensor.dtype();
    shape = tensor.shape();
    borrowed = tensor.bytes().data();
  }

  void place_in(const gpu::Array& array) {
    on_gpu = array.memory.address;
    gpu_room = array.byte_count();
  }

  void borrow(const gpu::Array& array) {
    clear();
    dtype = array.dtype;
    shape = array.shape;
    place_in(array);
  }

  void clear() {
    block = {};
    closure.reset();
  }
};

struct Closure {
  int32_t function = 0;
  std::vector<Value> captured;

  Closure() = default;
  Closure(const Closure&) = delete;
  Closure& operator=(const Closure&) = delete;

  /// A chain of closures may be far longer than the stack could unwind by recursion.
  ~Closure() {
    std::vector<std::shared_ptr<Closure>> orphans;
    const auto take_from = [&](Closure& parent) {
      for (Value& value : parent.captured) {
        if (value.closure) orphans.push_back(std::move(value.closure));
      }
    };
    for (take_from(*this); !orphans.empty();) {
      const std::shared_ptr<Closure> last = std::move(orphans.back());
      orphans.pop_back();
      if (last.use_count() == 1) take_from(*last);
    }
  }
};

}  // namespace hone::vm
