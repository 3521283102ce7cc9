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
  InputReader(const FunctionSignature& function, bool takes_several)
      : function_(function), takes_several_(takes_several), given_(function.inputs.size()) {}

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

  std::vector<GivenInputs> finish() {
    std::vector<size_t> free;
    for (size_t i = 0; i < given_.size(); ++i) {
      if (given_[i].empty() && !(takes_several_ && function_.inputs[i].default_value))
        free.push_back(i);
    }
    for (size_t i = 0; i < unnamed_.size(); ++i) {
      const auto& [source, tensor] = unnamed_[i];
      if (free.empty() || (i >= free.size() && !takes_several_))
        throw InputError("{} is one input too many; {}", source, describe_inputs(function_));
      give(free[i % free.size()], tensor);
    }
    size_t count = 1;
    for (const std::vector<Tensor>& tensors : given_) count = std::max(count, tensors.size());
    std::vector<GivenInputs> samples(count);
    for (size_t input = 0; input < given_.size(); ++input) {
      const std::vector<Tensor>& tensors = given_[input];
      if (tensors.size() > 1 && tensors.size() < count) {
        throw InputError(
            "there are {} samples, but \"{}\" is given {} times; give it once or for each", count,
            function_.inputs[input].name, tensors.size());
      }
      for (size_t sample = 0; sample < count; ++sample) {
        samples[sample].push_back(tensors.empty() ? function_.inputs[input].default_value
                                                  : tensors[sample % tensors.size()]);
      }
    }
    return samples;
  }

 private:
  void give(size_t input, const Tensor& tensor) {
    if (!given_[input].empty() && !takes_several_)
      throw InputError("the input \"{}\" is given twice", function_.inputs[input].name);
    given_[input].push_back(tensor);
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
  bool takes_several_;
  std::vector<std::vector<Tensor>> given_;  ///< For each input.
  NamedTensors unnamed_;                    ///< Each with where it is from.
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
  InputReader reader(function, false);
  for (const std::string& argument : arguments) reader.read(argument);
  return reader.finish()[0];
}

std::vector<GivenInputs> read_samples(const FunctionSignature& function,
                                      const std::vector<std::string>& arguments) {
  InputReader reader(function, true);
  for (const std::string& argument : arguments) reader.read(argument);
  return reader.finish();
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
