#include "session/model/likely_sizes.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "compiler/graph/walk.h"
#include "compiler/kernel/sizes.h"
#include "compiler/passes/access.h"
#include "compiler/schedule/access.h"

namespace hone {
namespace {

/// Large enough that plans use whole vectors and every thread.
constexpr int64_t middling_size = 64;
constexpr int64_t middling_extent = 16;
constexpr int64_t huge_size = 1 << 20;
constexpr int64_t size_ratio = 8;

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

/// The kernel's sizes that are a batch of images or sequences, each as 1, and its spares.
Bindings fixed_sizes(const Model& model, const ModelKernel& kernel) {
  const std::vector<Value>& inputs = find_function(model.program, "main")->parameters;
  const std::vector<std::string> names = sizes_of(kernel.kernel);
  Bindings fixed;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto is_batch = [&](const Value& input) {
      return is_batch_of(kernel.calls[0][i], input.type.shape);
    };
    if (std::ranges::any_of(inputs, is_batch)) fixed.emplace(names[i], 1);
    if (model.spares.contains(kernel.calls[0][i])) fixed.emplace(names[i], tuned_spare);
  }
  return fixed;
}

/// An extent that is a quotient of sizes may be 0 at every guess, so it counts as 1.
double points_at(const Kernel& kernel, const Dimensions& sizes) {
  const Bindings bound(sizes.begin(), sizes.end());
  double points = 0;
  for (const Stage& stage : kernel.stages) {
    double product = 1;
    for (const Axis& axis : all_axes(stage))
      product *= static_cast<double>(planned_extent(axis.extent, bound));
    points += product;
  }
  return points;
}

Dimensions with_each(Dimensions sizes, const std::vector<std::string>& names, int64_t value) {
  for (const std::string& name : names) sizes[name] = value;
  return sizes;
}

}  // namespace

Dimensions dimensions_of(const Bindings& sizes) {
  Dimensions dimensions;
  for (const auto& [name, size] : sizes) dimensions[name] = size.as_integer().value();
  return dimensions;
}

Bindings with_middling_sizes(const Kernel& kernel, Bindings known) {
  const std::vector<std::string> names = sizes_of(kernel);
  if (known.size() == names.size()) return known;
  const int64_t guess = middling_guess(kernel, known);
  for (const std::string& name : names) known.emplace(name, guess);
  return known;
}

Bindings likely_sizes(const Model& model, const ModelKernel& kernel, const Dimensions& given) {
  Bindings sizes(given.begin(), given.end());
  sizes.merge(fixed_sizes(model, kernel));
  return with_middling_sizes(kernel.kernel, std::move(sizes));
}

std::vector<Dimensions> standard_sizes(const Model& model, const ModelKernel& kernel) {
  // Past this many points, a kernel's threads and caches are used as they would be at any size.
  constexpr double plenty_of_points = 1 << 20;
  constexpr size_t most_independent_sizes = 3;
  const Dimensions likely = dimensions_of(likely_sizes(model, kernel, {}));
  std::vector<Dimensions> all{likely};
  if (likely.empty()) return all;

  std::vector<std::string> lengths = sizes_of(kernel.kernel);
  const Bindings fixed = fixed_sizes(model, kernel);
  const bool has_lengths = fixed.size() < lengths.size();
  if (has_lengths) std::erase_if(lengths, [&](const auto& name) { return fixed.contains(name); });
  const int64_t middle = likely.at(lengths[0]);
  for (int64_t size = middle * size_ratio; size <= middle * huge_size; size *= size_ratio) {
    const Dimensions larger = with_each(likely, lengths, size);
    if (!can_run_at(kernel.kernel, larger)) break;
    all.push_back(larger);
    if (points_at(kernel.kernel, larger) >= plenty_of_points) break;
  }
  if (!has_lengths) return all;

  const Dimensions large = with_each(likely, lengths, middle * size_ratio);
  for (const int64_t small : {middle / size_ratio / size_ratio, middle / size_ratio}) {
    all.push_back(with_each(likely, lengths, small));
    if (lengths.size() == 1 || lengths.size() > most_independent_sizes) continue;
    for (const std::string& name : lengths) all.push_back(with_each(large, {name}, small));
  }
  const auto is_impossible = [&](const auto& sizes) { return !can_run_at(kernel.kernel, sizes); };
  all.erase(std::remove_if(all.begin() + 1, all.end(), is_impossible), all.end());
  return all;
}

}  // namespace hone
