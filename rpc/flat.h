#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string>
#include <type_traits>
#include <vector>

#include "runtime/base/error.h"

/// Between bytes and the values of FlatBuffers' object API.
namespace hone::rpc::flat {

std::string bytes_of(const flatbuffers::FlatBufferBuilder& finished);

/// Checks what FlatBuffers' verifier leaves out: that each enum and union holds one of its
/// members, and that the elements of vectors are aligned. Throws `Error`.
void check_values(const uint8_t* verified, const flatbuffers::TypeTable* root);

/// `bytes` must be aligned to 8, as a long `std::string` is. Throws `Error`.
template <typename Root>
const Root& verified(const std::string& bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  flatbuffers::Verifier verifier(data, bytes.size());
  if (!verifier.VerifyBuffer<Root>(nullptr)) throw Error("a message is malformed");
  check_values(data, Root::MiniReflectTypeTable());
  return *flatbuffers::GetRoot<Root>(data);
}

template <typename Value>
std::string serialise(const Value& value) {
  flatbuffers::FlatBufferBuilder out;
  out.Finish(Value::TableType::Pack(out, &value));
  return bytes_of(out);
}

/// Verifies the bytes first. Throws `Error`.
template <typename Value>
Value parse(const std::string& bytes) {
  Value value;
  verified<typename Value::TableType>(bytes).UnPackTo(&value);
  return value;
}

/// For an enum that no schema defines: the member numbered `value`, which may be at most `last`.
/// Throws `Error`.
template <auto last>
auto to_enum(uint8_t value) {
  if (value > static_cast<uint8_t>(last)) throw Error("a message holds an unknown code, {}", value);
  return static_cast<decltype(last)>(value);
}

template <typename Items, typename Function>
auto each(const Items& items, const Function& function) {
  std::vector<std::decay_t<decltype(function(*items.begin()))>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.push_back(function(item));
  return results;
}

}  // namespace hone::rpc::flat
