#include "api/likely_sizes.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/sizes.h"

namespace hone {
namespace {

/// Large enough that plans use whole vectors and every thread.
constexpr int64_t middling_size = 64;
constexpr int64_t middling_extent = 16;
constexpr int64_t huge_size = 1 << 20;

/// The rows of a matrix are no batch, whatever their name: a register tile needs several.
bool is_batch_of(const std::string& dimension, const Shape& shape) {
  if (shape.size() < 2 || shape[0] != variable(dimension)) return false;
  std::string name = dimension;
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const bool is_named = name.find("batch") != std::string::npos;
  return shape.size() > 3 || (is_named && (shape.size() == 3 || !shape[1].as_integer()));
}

/// The values of the kernel's extents when each size that `sizes` lacks is `guess`.
std::vector<int64_t> extents_at(const Kernel& kernel, Bindings sizes, int64_t guess) {
  for (const std::string& size : sizes_of(kernel)) sizes.emplace(size, guess);
  std::vector<int64_t> extents;
  for (const Stage& stage : kernel.stages) {
    for (const Axis& axis : stage.axes) extents.push_back(evaluate_size(axis.extent, sizes));
    for (const Axis& axis : stage.inner_axes) extents.push_back(evaluate_size(axis.extent, sizes));
  }
  return extents;
}

int64_t middling_guess(const Kernel& kernel, const Bindings& known) {
  const std::vector<int64_t> reachable = extents_at(kernel, known, huge_size);
  const auto is_enough = [](int64_t extent, int64_t most) {
    return extent >= middling_extent || most < middling_extent;
  };
  int64_t guess = middling_size;
  while (!std::ranges::equal(extents_at(kernel, known, guess), reachable, is_enough)) guess *= 2;
  return guess;
}

}  // namespace

Bindings with_middling_sizes(const Kernel& kernel, Bindings known) {
  const std::vector<std::string> names = sizes_of(kernel);
  if (known.size() == names.size()) return known;
  const int64_t guess = middling_guess(kernel, known);
  for (const std::string& name : names) known.emplace(name, guess);
  return known;
}

Bindings likely_sizes(const Model& model, const ModelKernel& kernel, const Dimensions& given) {
  const std::vector<Value>& inputs = find_function(model.program, "main")->parameters;
  const std::vector<std::string> names = sizes_of(kernel.kernel);
  Bindings sizes;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto is_batch = [&](const Value& input) {
      return is_batch_of(kernel.calls[0][i], input.type.shape);
    };
    if (given.contains(names[i])) {
      sizes[names[i]] = given.at(names[i]);
    } else if (std::ranges::any_of(inputs, is_batch)) {
      sizes[names[i]] = 1;
    }
  }
  return with_middling_sizes(kernel.kernel, std::move(sizes));
}

}  // namespace hone
