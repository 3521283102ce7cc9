#include "session/problems/source/tensors.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "runners/trial/inputs.h"
#include "runtime/base/error.h"
#include "runtime/base/npy.h"

namespace hone::source {

TrialTensor describe(const Argument& argument, const Dimensions& sizes) {
  const TensorType type = bind_sizes(argument.type, {sizes.begin(), sizes.end()});
  const std::vector<int64_t> shape = evaluate_shape(type.shape, {});
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
    throw InputError("{} would be {}", argument.name, hone::to_text(type));
  require_within_limits(type);
  return {.name = argument.name,
          .dtype = type.dtype,
          .shape = shape,
          .low = argument.low,
          .high = argument.high};
}

Tensor read_tensor(const Argument& argument, const std::filesystem::path& file,
                   const Dimensions& sizes) {
  const TrialTensor wanted = describe(argument, sizes);
  const Tensor found = read_npy(file);
  // NumPy has no `bf16`.
  const bool converts = wanted.dtype == DType::bf16 && found.dtype() == DType::f32;
  if ((found.dtype() != wanted.dtype && !converts) ||
      found.element_count() != count_elements(wanted.dtype, wanted.shape) ||
      (wanted.shape.size() > 1 && found.shape().size() > 1 && found.shape() != wanted.shape)) {
    throw InputError("{} holds {}, and {} is {}[{}]", file.string(), hone::to_text(type_of(found)),
                     argument.name, to_string(wanted.dtype), fmt::join(wanted.shape, ", "));
  }
  if (!converts) return found.reshaped(wanted.shape);
  const Tensor narrow(wanted.dtype, wanted.shape);
  for (int64_t i = 0; i < found.element_count(); ++i) narrow.set_float(i, found.get_float(i));
  return narrow;
}

std::vector<Tensor> make_inputs(const ProblemFile& problem, const Dimensions& sizes) {
  std::vector<Tensor> inputs;
  for (const Argument& argument : problem.arguments) {
    if (!argument.is_read()) continue;
    if (!argument.file.empty()) {
      inputs.push_back(read_tensor(argument, argument.file, sizes));
      continue;
    }
    const Tensor& input = inputs.emplace_back(argument.type.dtype, describe(argument, sizes).shape);
    fill_uniform(input, argument.low, argument.high, inputs.size());
  }
  return inputs;
}

}  // namespace hone::source
