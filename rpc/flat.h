#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/base/error.h"

/// Between FlatBuffers and plain values.
namespace hone::rpc::flat {

using Builder = flatbuffers::FlatBufferBuilder;

template <typename Root>
std::string finish(Builder& builder, flatbuffers::Offset<Root> root) {
  builder.Finish(root);
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

/// `bytes` must be aligned to 8, as a long `std::string` is. Throws `Error`.
template <typename Root>
const Root& verified(const std::string& bytes) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (!verifier.VerifyBuffer<Root>(nullptr)) throw Error("a message is malformed");
  return *flatbuffers::GetRoot<Root>(bytes.data());
}

/// The enumerator numbered `value`, which may be at most `last`. Throws `Error`.
template <auto last>
auto to_enum(uint8_t value) {
  if (value > static_cast<uint8_t>(last)) throw Error("a message holds an unknown code, {}", value);
  return static_cast<decltype(last)>(value);
}

template <typename Enum>
uint8_t to_number(Enum value) {
  return static_cast<uint8_t>(value);
}

/// Applies `function` to each item of a plain or a flat vector.
template <typename Items, typename Function>
auto each(const Items& items, const Function& function) {
  std::vector<std::decay_t<decltype(function(*items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(function(item));
  return results;
}

}  // namespace hone::rpc::flat
