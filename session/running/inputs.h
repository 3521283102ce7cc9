#pragma once

#include <string>
#include <vector>

#include "runners/benchmark.h"
#include "session/model/model.h"

namespace hone {

/// Which inputs these arguments of `read_inputs` name, for importing a model that takes them.
IsGiven inputs_named_by(const std::vector<std::string>& arguments);

/// Reads each "[NAME=]FILE": an `.npy` or ONNX `.pb` tensor, or an `.npz` file of named ones. Those
/// with no name fill, in order, the inputs that none names. An optional input that is left then
/// gets its default. Throws `InputError`.
GivenInputs read_inputs(const FunctionSignature& function,
                        const std::vector<std::string>& arguments);

/// The same for several samples. The second tensor that is given for an input goes to the second
/// sample, and so on. An input that is given once has that value in all of them.
std::vector<GivenInputs> read_samples(const FunctionSignature& function,
                                      const std::vector<std::string>& arguments);

/// Throws `InputError`, naming the inputs that were not given.
std::vector<Tensor> require_all(const FunctionSignature& function, const GivenInputs& given);

/// The `combinations` of the function's dimensions, with those that the given inputs show fixed.
std::vector<Dimensions> sizes_to_run(const FunctionSignature& function, const GivenInputs& given,
                                     DimensionSizes sizes);

}  // namespace hone
