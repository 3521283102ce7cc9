#include "session/running/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "compiler/frontend/onnx/file/read_tensor.h"
#include "runtime/base/file.h"
#include "runtime/base/npy.h"
#include "session/running/npz.h"

namespace hone {
namespace {

Tensor read_tensor(const std::filesystem::path& path) {
  return has_extension(path, ".pb") ? read_onnx_tensor(path) : read_npy(path);
}

/// From an `.npz` file, its only array or the one called `name`.
Tensor read_tensor(const std::filesystem::path& path, const std::string& name) {
  if (!has_extension(path, ".npz")) return read_tensor(path);
  const NamedTensors arrays = read_npz(path);
  for (const auto& [key, tensor] : arrays) {
    if (key == name || arrays.size() == 1) return tensor;
  }
  throw InputError("{} holds {} arrays, and none is called \"{}\"", path.string(), arrays.size(),
                   name);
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

/// Gathers tensors by name, and keeps the others in order for the inputs that are left.
class InputReader {
 public:
  explicit InputReader(const FunctionSignature& function)
      : function_(function), given_(function.inputs.size()) {}

  void read(const std::string& argument) {
    if (const std::optional<size_t> input = named_input(function_, argument)) {
      const std::string& name = function_.inputs[*input].name;
      give(*input, read_tensor(argument.substr(name.size() + 1), name));
    } else if (has_extension(argument, ".npz")) {
      read_archive(argument);
    } else {
      unnamed_.emplace_back(argument, read_tensor(argument));
    }
  }

  GivenInputs finish() {
    for (const auto& [source, tensor] : unnamed_) {
      const auto free = std::ranges::find_if(given_, [](const auto& each) { return !each; });
      if (free == given_.end())
        throw InputError("{} is one input too many; {}", source, describe_inputs(function_));
      *free = tensor;
    }
    return given_;
  }

 private:
  void give(size_t input, const Tensor& tensor) {
    if (given_[input])
      throw InputError("the input \"{}\" is given twice", function_.inputs[input].name);
    given_[input] = tensor;
  }

  void read_archive(const std::string& path) {
    for (const auto& [key, tensor] : read_npz(path)) {
      const auto input = std::ranges::find(function_.inputs, key, &TensorSignature::name);
      if (input != function_.inputs.end()) {
        give(input - function_.inputs.begin(), tensor);
      } else if (key.starts_with("arr_")) {  // NumPy's name for an array that was given none.
        unnamed_.emplace_back(fmt::format("\"{}\" in {}", key, path), tensor);
      } else {
        throw InputError("{} holds \"{}\", which is no input; {}", path, key,
                         describe_inputs(function_));
      }
    }
  }

  const FunctionSignature& function_;
  GivenInputs given_;
  NamedTensors unnamed_;  ///< Each with where it is from.
};

}  // namespace

IsGiven inputs_named_by(const std::vector<std::string>& arguments) {
  std::set<std::string> names;
  for (const std::string& argument : arguments) {
    for (size_t end = 0; (end = argument.find('=', end)) != std::string::npos; ++end)
      names.insert(argument.substr(0, end));
    std::error_code unknown;
    if (!has_extension(argument, ".npz") || !std::filesystem::exists(argument, unknown)) continue;
    for (const auto& [key, tensor] : read_npz(argument)) names.insert(key);
  }
  return [names](const std::string& input) { return names.contains(input); };
}

GivenInputs read_inputs(const FunctionSignature& function,
                        const std::vector<std::string>& arguments) {
  InputReader reader(function);
  for (const std::string& argument : arguments) reader.read(argument);
  GivenInputs given = reader.finish();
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
  const auto named = sizes_by_name(sizes);
  for (const auto& [name, size] : dimensions_of(function, given)) {
    if (!named.contains(name)) {
      sizes.push_back({{name, size}});
    } else if (std::ranges::count(named.at(name), size) != std::ssize(named.at(name))) {
      throw InputError("--dim {0} disagrees with an input, in which {0} is {1}", name, size);
    }
  }
  return combinations(function.dimensions, sizes);
}

}  // namespace hone
