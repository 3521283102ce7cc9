#include "runtime/public/arguments.h"

#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>

#include "runtime/base/error.h"
#include "runtime/base/random_seed.h"
#include "runtime/public/dlpack.h"

namespace hone {
namespace {

bool is_unset_seed(const Tensor& value) {
  return value.dtype() == DType::i64 && value.shape().empty() &&
         value.elements<const int64_t>()[0] == unset_seed;
}

Tensor fresh_seed() {
  Tensor seed(DType::i64, {});
  HONE_CHECK(getentropy(seed.bytes().data(), seed.bytes().size()) == 0);
  return seed;
}

template <typename T, typename... Home>
std::vector<T> views_of(const DLTensor* given, size_t count,
                        const std::vector<TensorSignature>& tensors, std::string_view role,
                        const Home&... module) {
  require_count(given, count, tensors, role);
  std::vector<T> views;
  views.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::optional<Tensor>& default_value = tensors[i].default_value;
    const bool is_left_out =
        default_value && (i >= count || given[i].data == default_value->bytes().data());
    if (is_left_out && is_unset_seed(*default_value)) {
      views.emplace_back(fresh_seed());
    } else if (is_left_out && i >= count) {
      views.emplace_back(*default_value);
    } else {
      views.push_back(view_dlpack(given[i], role, tensors[i].name, module...));
    }
  }
  return views;
}

/// The host and CUDA's devices share one address space.
struct Extent {
  uint64_t begin = 0;
  uint64_t end = 0;
};

Extent extent_of(const Tensor& tensor) {
  const auto begin = reinterpret_cast<uint64_t>(tensor.bytes().data());
  return {begin, begin + tensor.bytes().size()};
}

Extent extent_of(const AnyTensor& tensor) {
  const auto* array = std::get_if<gpu::Array>(&tensor);
  if (array == nullptr) return extent_of(std::get<Tensor>(tensor));
  const gpu::Address begin = array->memory.address;
  return {begin.pointer(), (begin + array->byte_count()).pointer()};
}

}  // namespace

void require_count(const void* array, size_t count, const std::vector<TensorSignature>& tensors,
                   std::string_view role) {
  const auto required_count = std::ranges::count_if(
      tensors, [](const TensorSignature& tensor) { return !tensor.default_value; });
  if (count > tensors.size() || std::cmp_less(count, required_count)) {
    throw InputError("the function has {} {}s, not {}", tensors.size(), role, count);
  }
  if (count > 0 && array == nullptr) throw InputError("the array of {}s is null", role);
}

std::vector<Tensor> view_all(const DLTensor* given, size_t count,
                             const std::vector<TensorSignature>& tensors, std::string_view role) {
  return views_of<Tensor>(given, count, tensors, role);
}

std::vector<AnyTensor> view_all(const DLTensor* given, size_t count,
                                const std::vector<TensorSignature>& tensors, std::string_view role,
                                const Module& module) {
  return views_of<AnyTensor>(given, count, tensors, role, module);
}

template <typename T>
void require_apart(const std::vector<T>& inputs, const std::vector<T>& outputs,
                   const FunctionSignature& function) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Extent own = extent_of(outputs[i]);
    const auto overlaps = [&](const T& tensor) {
      const Extent other = extent_of(tensor);
      return std::max(own.begin, other.begin) < std::min(own.end, other.end);
    };
    if (std::ranges::any_of(inputs, overlaps) ||
        std::ranges::any_of(std::span(outputs).first(i), overlaps)) {
      throw InputError("the output \"{}\" overlaps another tensor", function.outputs[i].name);
    }
  }
}

template void require_apart(const std::vector<Tensor>&, const std::vector<Tensor>&,
                            const FunctionSignature&);
template void require_apart(const std::vector<AnyTensor>&, const std::vector<AnyTensor>&,
                            const FunctionSignature&);

}  // namespace hone
