#include "database/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "database/rows.h"
#include "runtime/target/identity.h"

namespace hone {
namespace {

/// Whether canonical text has both a sum and an 8-bit integer, as a tensor's type or as a cast.
bool may_use_dot_products(const std::string& kernels) {
  const auto has = [&](const char* text) { return kernels.find(text) != std::string::npos; };
  return has("sum(") && std::ranges::any_of(std::array{"i8[", "u8[", "i8(", "u8("}, has);
}

/// What of a target decides how these kernels' schedules rank. One model of CPU comes with and
/// without dot products, which change the best tile of a quantised kernel and of no other.
std::string identity_for(const Target& target, const std::string& kernels) {
  if (!may_use_dot_products(kernels)) return identity_of(target);
  return fmt::format("{} dots={}", identity_of(target), dot_product_bytes(target));
}

}  // namespace

std::string task_key(const StoredTask& task) {
  return key_of_text(fmt::format("{}\n{}{}\n{}", identity_for(task.target, task.kernel),
                                 sizes_text(task.sizes), task.conditions, task.kernel));
}

std::string record_id(const std::string& task_key, const std::string& schedule) {
  return key_of_text(task_key + schedule);
}

std::string verdict_key(const Target& target, const std::string& kernels) {
  return key_of_text(identity_for(target, kernels) + kernels);
}

bool counts_for(const StoredTask& task, const Target& target) {
  return identity_for(task.target, task.kernel) == identity_for(target, task.kernel);
}

}  // namespace hone
