#pragma once

#include <vector>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/graph/graph.h"

namespace hone::onnx {

/// Some nodes of a model, which Hone runs as one while another engine runs the rest.
struct Part {
  std::vector<size_t> nodes;  ///< Their places in the model's graph.
  Model model;                ///< Of those nodes alone.
  Program program;            ///< Its inputs and outputs have the model's names.
  Bindings formulas;          ///< Of its symbolic sizes, in the model's.
  double operations = 0;      ///< In one call, with each symbolic size taken to be moderate.
};

/// The largest parts that Hone compiles, if they have enough work to pay for crossing to it. No
/// path leaves a part and comes back to it.
std::vector<Part> find_parts(const Model& model);

}  // namespace hone::onnx
