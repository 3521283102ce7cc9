#include "tracker/admission.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

namespace hone {

using namespace rpc;

namespace {

template <typename... Kinds>
bool is_one_of(const Message& message) {
  return (std::holds_alternative<Kinds>(message) || ...);
}

}  // namespace

std::optional<std::string> objection_to(const Device& device, const Grant* grant) {
  // The list of all devices must fit in a frame, whatever one of them says.
  for (const auto& [what, size, most] :
       {std::tuple("name", device.name.size(), most_name_bytes),
        std::tuple("key", device.key.size(), most_name_bytes),
        std::tuple("version", device.version.size(), most_name_bytes),
        std::tuple("compiler", device.compiler.size(), size_t{1024}),
        std::tuple("list of CPUs", device.cores.size(), size_t{4096}),
        std::tuple("target", device.target.size(), size_t{8192})}) {
    if (size > most)
      return fmt::format("its {} has {} bytes, and the limit is {}", what, size, most);
  }
  if (grant == nullptr) return std::nullopt;
  if (device.name != grant->name && !device.name.starts_with(grant->name + "/")) {
    return fmt::format("its credential serves only the names {0} and {0}/...; leave out --name",
                       grant->name);
  }
  if (std::ranges::count(grant->keys, device.key) == 0) {
    return fmt::format("the credential of {} serves only --key {}", grant->name,
                       fmt::join(grant->keys, " or "));
  }
  return std::nullopt;
}

std::optional<std::string> objection_to(const Message& message, const Grant* grant) {
  if (const auto* status = std::get_if<RunnerStatus>(&message))
    return objection_to(*status->device, grant);
  if (grant == nullptr || is_one_of<Report, ChunkRequest, Chunk, Goodbye>(message))
    return std::nullopt;
  return fmt::format(
      "the credential of {} only serves jobs; name the fleet's token with --token-file",
      grant->name);
}

std::string valid_utf8(const std::string& text) {
  using Json = nlohmann::json;
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 128; })) return text;
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace hone
