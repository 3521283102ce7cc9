#include "compiler/library/static_library.h"

#include <cctype>
#include <utility>

#include "compiler/emit/library/archive.h"
#include "compiler/emit/library/header.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/spelling.h"
#include "compiler/library/plan_driver.h"
#include "runtime/devices/traits.h"

namespace hone {
namespace {

/// Code finds its weights at a distance of 32 bits, with a sign.
constexpr size_t most_weight_bytes = size_t{2000} << 20;

/// Null if a library can do the node's work.
const char* obstacle_in(const Operation& operation) {
  if (std::holds_alternative<BindSize>(operation)) return "a size that depends on data";
  if (std::holds_alternative<Sort>(operation)) return "sorting";
  if (std::holds_alternative<NonMaxSuppression>(operation)) return "non-maximum suppression";
  if (std::holds_alternative<Call>(operation)) return "recursion";
  if (std::holds_alternative<Closure>(operation)) return "a closure";
  const auto* host = std::get_if<HostCall>(&operation);
  return host != nullptr ? "a call of the host" : nullptr;
}

}  // namespace

std::string library_name(const std::string& stem) {
  const std::string name = c_name(stem);
  return name.empty() || std::isdigit(name[0]) != 0 ? c_name("model_" + name) : name;
}

void require_fit_for_library(const Program& program, const Target& target,
                             const Dimensions& bounds) {
  if (device_for(target) != "cpu")
    throw InputError("a static library is for a CPU; name an .hmod file for this target");
  const Function& main = *find_function(program, "main");
  for (const Value& input : main.parameters) {
    for (const Expr& extent : input.type.shape) {
      if (extent.as_integer()) continue;
      std::string size = extent->name;
      rename(size, main.namesakes);
      if (bounds.contains(size)) continue;
      throw InputError(
          "a static library needs a bound for {0}; give the greatest size with --dim {0}=N", size);
    }
  }
  for_each_node(main.body, [](const Node& node) {
    const char* obstacle = obstacle_in(node.operation);
    if (obstacle == nullptr) return;
    throw InputError("{} needs Hone's runtime{}; name an .hmod file", obstacle,
                     node.sources.empty() ? "" : fmt::format(", as in '{}'", node.sources[0].name));
  });
}

StaticLibrary link_library(Build build, const std::string& name, const Dimensions& bounds) {
  size_t weight_bytes = 0;
  for (const Tensor& weight : build.executable.weights) weight_bytes += weight.bytes().size();
  if (weight_bytes > most_weight_bytes) {
    throw InputError("a static library holds at most {} MiB of weights; name an .hmod file",
                     most_weight_bytes >> 20);
  }
  const library::Driver driver = plan_driver(build, bounds);
  std::vector<std::string> objects;
  objects.reserve(build.kernels.size());
  for (Build::Code& code : build.kernels) objects.push_back(std::move(code.object));
  const Target& target = build.executable.target;
  return {library::emit_archive(driver, target, name, objects),
          library::emit_header(driver, target, name)};
}

}  // namespace hone
