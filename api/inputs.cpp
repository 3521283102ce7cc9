#include "api/inputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/frontend/onnx/import.h"
#include "runtime/file.h"
#include "runtime/npy.h"

namespace hone {
namespace {

Tensor read_tensor(const std::filesystem::path& path) {
  return has_extension(path, ".pb") ? read_onnx_tensor(path) : read_npy(path);
}

std::string describe(const TensorSignature& input) { return input.name + ": " + input.type_text; }

std::string describe_inputs(const FunctionSignature& function) {
  if (function.inputs.empty()) return "the model takes no inputs";
  std::vector<std::string> inputs;
  for (const TensorSignature& input : function.inputs) inputs.push_back(describe(input));
  return fmt::format("the model takes {}", fmt::join(inputs, ", "));
}

/// Names and paths may both hold "=", so this looks for the longest input's name before one.
std::optional<size_t> named_input(const FunctionSignature& function, const std::string& argument) {
  std::optional<size_t> found;
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    const std::string& name = function.inputs[i].name;
    if (!argument.starts_with(name + "=")) continue;
    if (!found || name.size() > function.inputs[*found].name.size()) found = i;
  }
  std::error_code unknown;
  if (const size_t equals = argument.find('=');
      !found && equals != std::string::npos && !std::filesystem::exists(argument, unknown)) {
    throw InputError("there is no input \"{}\" and no file {}; {}", argument.substr(0, equals),
                     argument, describe_inputs(function));
  }
  return found;
}

}  // namespace

GivenInputs read_inputs(const FunctionSignature& function,
                        const std::vector<std::string>& arguments) {
  GivenInputs given(function.inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const std::optional<size_t> input = named_input(function, argument)) {
      const std::string& name = function.inputs[*input].name;
      if (given[*input]) throw InputError("the input \"{}\" is given twice", name);
      given[*input] = read_tensor(argument.substr(name.size() + 1));
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& path : unnamed) {
    const auto free =
        std::find_if(given.begin(), given.end(), [](const auto& each) { return !each; });
    if (free == given.end()) {
      throw InputError("{} is one input too many; {}", path, describe_inputs(function));
    }
    *free = read_tensor(path);
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i]) given[i] = function.inputs[i].default_value;
  }
  return given;
}

std::vector<Tensor> require_all(const FunctionSignature& function, const GivenInputs& given) {
  std::vector<Tensor> inputs;
  std::vector<std::string> missing;
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]) {
      inputs.push_back(*given[i]);
    } else {
      missing.push_back(describe(function.inputs[i]));
    }
  }
  if (!missing.empty()) throw InputError("no file is given for {}", fmt::join(missing, ", "));
  return inputs;
}

std::vector<Dimensions> sizes_to_run(const FunctionSignature& function, const GivenInputs& given,
                                     DimensionSizes sizes) {
  for (const auto& [name, size] : dimensions_of(function, given)) {
    if (sizes.try_emplace(name, 1, size).first->second != std::vector{size}) {
      throw InputError("--dim {0} disagrees with an input, in which {0} is {1}", name, size);
    }
  }
  return combinations(function.dimensions, sizes);
}

}  // namespace hone
