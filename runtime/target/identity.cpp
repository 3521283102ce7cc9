#include "runtime/target/identity.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace hone {
namespace {

/// Names that stand for more than one kind of core: that of an unknown CPU, and Intel's hybrids.
constexpr std::array<std::string_view, 4> ambiguous_cpus{"generic", "alderlake", "raptorlake",
                                                         "meteorlake"};

/// Mesa ends a device's name with its own versions, as in "(navi21, LLVM 15.0.6, DRM 3.49, 6.1.0)".
std::string without_versions(const std::string& name) {
  const size_t version = std::min(name.find("LLVM "), name.find("DRM "));
  return version == std::string::npos ? name : name.substr(0, name.rfind(" (", version));
}

bool has_ambiguous_name(const Target& target) {
  return std::ranges::count(ambiguous_cpus, target.cpu) > 0;
}

std::string model_of(const Target& target) {
  if (const std::optional<Gpu>& gpu = target.gpu) {
    return fmt::format("{}:{} capability={}{}", gpu->api, without_versions(gpu->name),
                       gpu->capability, gpu->architecture);
  }
  std::string model = target.triple + ":" + target.cpu;
  // Where the name does not tell cores apart, their own caches do.
  if (has_ambiguous_name(target))
    model += fmt::format(" l1={} l2={}", target.l1_bytes, target.l2_bytes);
  if (const std::optional<Accelerator>& device = target.accelerator)
    model += fmt::format(" with {}:{}", device->plugin, device->model);
  return model;
}

int parallelism_of(const Target& target) { return target.gpu ? target.gpu->units : target.threads; }

}  // namespace

std::string identity_of(const Target& target) {
  if (target.gpu) return fmt::format("{} units={}", model_of(target), target.gpu->units);
  return fmt::format("{} vectors={} threads={}", model_of(target), target.vector_bytes(),
                     target.threads);
}

int dot_product_bytes(const Target& target) {
  if (target.has("avx512vnni")) return 64;
  if (target.has("avxvnni")) return 32;
  return target.has("dotprod") ? 16 : 0;
}

std::vector<TargetDifference> identity_differences(const Target& first, const Target& second) {
  std::set<std::string_view> fields{"gpu", "api", "name", "capability", "architecture", "units"};
  if (!first.gpu && !second.gpu) {
    fields = {"triple", "cpu", "threads", "accelerator"};
    if (has_ambiguous_name(first) && first.cpu == second.cpu)
      fields.insert({"l1_bytes", "l2_bytes"});
    if (first.vector_bytes() != second.vector_bytes() ||
        dot_product_bytes(first) != dot_product_bytes(second)) {
      fields.insert("features");
    }
  }
  std::vector<TargetDifference> found = differences(first, second);
  std::erase_if(found, [&](const TargetDifference& each) { return !fields.contains(each.field); });
  return found;
}

std::optional<double> identity_distance(const Target& first, const Target& second) {
  if (first.gpu.has_value() != second.gpu.has_value() || first.accelerator != second.accelerator)
    return std::nullopt;
  // In doublings of the threads. A register tile carries over to another model of the same vector
  // width better than to another width.
  constexpr double another_model = 16;
  constexpr double another_width = 32;
  return std::abs(std::log2(parallelism_of(first)) - std::log2(parallelism_of(second))) +
         (model_of(first) == model_of(second) ? 0 : another_model) +
         (first.vector_bytes() == second.vector_bytes() ? 0 : another_width);
}

}  // namespace hone
