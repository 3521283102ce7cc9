#pragma once

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/frontend/onnx/import.h"

namespace hone::onnx {

/// Decides which of the inputs that have an initializer stay inputs, and drops the others, which
/// are then constants that can be folded and packed.
///
/// Those that `is_given` stay. So do the rest, unless the file merely lists its weights as inputs:
/// before IR version 4 it had to, and some exporters still do.
void choose_optional_inputs(Model& model, const IsGiven& is_given);

}  // namespace hone::onnx
