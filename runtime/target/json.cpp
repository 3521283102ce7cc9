#include "runtime/target/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/base/error.h"
#include "runtime/base/json.h"
#include "runtime/base/limits.h"

namespace hone {
namespace {

constexpr int64_t most_cache_bytes = int64_t{1} << 36;

std::string features_only_in(const Target& target, const Target& other) {
  std::vector<std::string> extra = target.features;
  std::erase_if(extra, [&](const std::string& feature) { return other.has(feature); });
  return extra.empty() ? "nothing more" : fmt::format("{}", fmt::join(extra, " "));
}

template <typename T>
void read_field(const nlohmann::json& json, const char* field, T& value) {
  if (!json.contains(field)) throw InputError("the target has no field \"{}\"", field);
  try {
    json[field].get_to(value);
  } catch (const nlohmann::json::exception&) {
    throw InputError("the target's field \"{}\" cannot be {}", field, json[field].dump());
  }
}

void for_each_gpu_field(const auto& visit) {
  visit("api", &Gpu::api);
  visit("name", &Gpu::name);
  visit("capability", &Gpu::capability);
  visit("ptx", &Gpu::ptx);
  visit("units", &Gpu::units);
  visit("warp", &Gpu::warp);
  visit("block_threads", &Gpu::block_threads);
  visit("shared_bytes", &Gpu::shared_bytes);
  visit("has_f64", &Gpu::has_f64);
}

/// These are left out where they have their defaults.
void for_each_optional_gpu_field(const auto& visit) {
  visit("architecture", &Gpu::architecture);
  visit("has_i64", &Gpu::has_i64);
  visit("has_8_bit_storage", &Gpu::has_8_bit_storage);
  visit("has_16_bit_storage", &Gpu::has_16_bit_storage);
  visit("has_float_controls", &Gpu::has_float_controls);
  visit("cuts_loops", &Gpu::cuts_loops);
  visit("bindings", &Gpu::bindings);
}

std::string accelerator_text(const Target& target) {
  const std::optional<Accelerator>& device = target.accelerator;
  return device ? fmt::format("{}:{}", device->plugin, device->model) : "none";
}

/// A driver may give its device's name in any encoding.
std::string text_of(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string gpu_json(const Target& target) {
  nlohmann::json gpu;
  for_each_gpu_field([&](const char* field, auto member) { gpu[field] = *target.gpu.*member; });
  for_each_optional_gpu_field([&](const char* field, auto member) {
    if (*target.gpu.*member != Gpu().*member) gpu[field] = *target.gpu.*member;
  });
  if (target.gpu->has_wgmma) gpu["has_wgmma"] = true;
  if (!target.gpu->failed_instructions.empty())
    gpu["failed_instructions"] = target.gpu->failed_instructions;
  return text_of({{"triple", target.triple}, {"l2_bytes", target.l2_bytes}, {"gpu", gpu}});
}

void read_gpu(const nlohmann::json& object, Target& target) {
  read_field(object, "l2_bytes", target.l2_bytes);
  Gpu& gpu = target.gpu.emplace();
  for_each_gpu_field(
      [&](const char* field, auto member) { read_field(object["gpu"], field, gpu.*member); });
  for_each_optional_gpu_field([&](const char* field, auto member) {
    if (object["gpu"].contains(field)) read_field(object["gpu"], field, gpu.*member);
  });
  if (object["gpu"].contains("has_wgmma")) read_field(object["gpu"], "has_wgmma", gpu.has_wgmma);
  if (object["gpu"].contains("failed_instructions"))
    read_field(object["gpu"], "failed_instructions", gpu.failed_instructions);
  if (gpu.units < 1 || gpu.warp < 1 || gpu.block_threads < 1 || gpu.shared_bytes < 1024) {
    throw InputError("a GPU needs a unit, a thread and 1024 shared bytes at the least");
  }
}

}  // namespace

std::string to_json(const Target& target) {
  if (target.gpu) return gpu_json(target);
  nlohmann::json json{{"triple", target.triple},     {"cpu", target.cpu},
                      {"features", target.features}, {"l1_bytes", target.l1_bytes},
                      {"l2_bytes", target.l2_bytes}, {"l3_bytes", target.l3_bytes},
                      {"threads", target.threads}};
  if (!target.prices.empty()) json["prices"] = target.prices;
  if (const std::optional<Accelerator>& device = target.accelerator) {
    json["accelerator"] = {
        {"plugin", device->plugin}, {"model", device->model}, {"has_driver", device->has_driver}};
  }
  return text_of(json);
}

Target parse_target(std::string_view json) {
  nlohmann::json object;
  try {
    object = parse_json(json);
  } catch (const InputError& error) {
    throw InputError("not a target: {}", error.what());
  }
  if (!object.is_object()) throw InputError("not a target, as `hone target --json` writes one");
  // The first format has no such field, and fields that were added since do not need one.
  if (object.contains("version")) throw InputError("the target was saved by a newer Hone");
  Target target;
  read_field(object, "triple", target.triple);
  if (object.contains("gpu")) {
    read_gpu(object, target);
    return target;
  }
  read_field(object, "cpu", target.cpu);
  read_field(object, "features", target.features);
  read_field(object, "l1_bytes", target.l1_bytes);
  read_field(object, "l2_bytes", target.l2_bytes);
  read_field(object, "l3_bytes", target.l3_bytes);
  read_field(object, "threads", target.threads);
  if (object.contains("prices")) read_field(object, "prices", target.prices);
  if (object.contains("accelerator")) {
    Accelerator& device = target.accelerator.emplace();
    read_field(object["accelerator"], "plugin", device.plugin);
    read_field(object["accelerator"], "model", device.model);
    read_field(object["accelerator"], "has_driver", device.has_driver);
  }
  if (target.threads < 1 || target.l1_bytes < 1 || target.l2_bytes < 1 || target.l3_bytes < 0) {
    throw InputError("the target's threads and cache sizes must be positive");
  }
  if (target.threads > limits::threads ||
      std::max({target.l1_bytes, target.l2_bytes, target.l3_bytes}) > most_cache_bytes) {
    throw InputError("a target has at most {} threads, and caches of at most {} bytes",
                     limits::threads, most_cache_bytes);
  }
  std::sort(target.features.begin(), target.features.end());
  return target;
}

std::string describe(const Target& target) {
  if (const std::optional<Gpu>& gpu = target.gpu) {
    const std::string kind =
        gpu->capability > 0 ? fmt::format("sm_{}", gpu->capability) : gpu->architecture;
    return fmt::format("{}:{}, {}{} unit{}", gpu->api, gpu->name, kind.empty() ? "" : kind + ", ",
                       gpu->units, gpu->units == 1 ? "" : "s");
  }
  return fmt::format("{}:{}, {} thread{}{}", target.triple, target.cpu, target.threads,
                     target.threads == 1 ? "" : "s",
                     target.accelerator ? ", with " + accelerator_text(target) : "");
}

std::vector<TargetDifference> differences(const Target& first, const Target& second) {
  std::vector<TargetDifference> found;
  const auto compare = [&](const char* field, auto member) {
    if (first.*member == second.*member) return;
    found.push_back({field, fmt::to_string(first.*member), fmt::to_string(second.*member)});
  };
  compare("triple", &Target::triple);
  if (first.gpu && second.gpu) {
    const auto compare_gpus = [&](const char* field, auto member) {
      const auto &ours = *first.gpu.*member, &theirs = *second.gpu.*member;
      if (ours != theirs) found.push_back({field, fmt::to_string(ours), fmt::to_string(theirs)});
    };
    for_each_gpu_field(compare_gpus);
    for_each_optional_gpu_field(compare_gpus);
  } else if (first.gpu || second.gpu) {
    found.push_back(
        {"gpu", first.gpu ? first.gpu->name : "none", second.gpu ? second.gpu->name : "none"});
  }
  if (first.accelerator != second.accelerator)
    found.push_back({"accelerator", accelerator_text(first), accelerator_text(second)});
  compare("cpu", &Target::cpu);
  if (first.features != second.features) {
    found.push_back({"features", features_only_in(first, second), features_only_in(second, first)});
  }
  compare("l1_bytes", &Target::l1_bytes);
  compare("l2_bytes", &Target::l2_bytes);
  compare("l3_bytes", &Target::l3_bytes);
  compare("threads", &Target::threads);
  return found;
}

std::vector<std::string> differing_fields(const Target& first, const Target& second) {
  std::vector<std::string> fields;
  for (const TargetDifference& difference : differences(first, second))
    fields.push_back(difference.field);
  return fields;
}

}  // namespace hone
