#include "compiler/schedule/cache_inputs.h"

#include <algorithm>

#include "compiler/kernel/polynomial.h"

namespace hone {

std::set<std::string> cache_inputs(const Kernel& kernel) {
  const std::vector<std::string> used = sizes_of({.stages = kernel.stages});
  const auto has_spare = [&](const Expr& extent) {
    const auto is_spare = [&](const std::string& size) {
      return std::ranges::count(used, size) == 0 &&
             Polynomial(extent).coefficient_of(variable(size)) == 1;
    };
    return extent->op == Op::add && std::ranges::any_of(variables_of(extent), is_spare);
  };
  std::set<std::string> caches;
  for (const Input& input : kernel.inputs) {
    if (std::ranges::any_of(input.type.shape, has_spare)) caches.insert(input.name);
  }
  return caches;
}

}  // namespace hone
