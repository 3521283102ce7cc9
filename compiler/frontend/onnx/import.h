#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "compiler/graph/graph.h"
#include "runtime/base/error.h"

namespace hone {

/// A model that was read, but has something that Hone does not compile.
class UnsupportedModel : public InputError {
 public:
  using InputError::InputError;
};

/// Whether the caller has a value for the input of this name.
using IsGiven = std::function<bool(const std::string& input)>;

/// Reads an ONNX model. The parameters of "main" are the graph's inputs, under their own names;
/// symbolic dimensions keep theirs, made into identifiers. An input with an initializer is
/// optional, or a constant if it is one of the weights and is not given. Throws `InputError` for a
/// file that is no model, and lists every unsupported operator at once.
Program import_onnx(const std::filesystem::path& path, const IsGiven& is_given = {});

}  // namespace hone
