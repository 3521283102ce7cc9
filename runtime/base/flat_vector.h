#pragma once

#include <flatbuffers/flatbuffers.h>

#include <bit>
#include <cstring>
#include <type_traits>
#include <vector>

namespace hone {

/// Copies a FlatBuffers vector of numbers or structs. The verifier checks the alignment of its
/// length alone, so 8-byte elements cannot be read in place.
template <typename Stored>
auto to_vector(const flatbuffers::Vector<Stored>* stored) {
  static_assert(std::endian::native == std::endian::little);
  using Element = std::remove_const_t<std::remove_pointer_t<Stored>>;
  std::vector<Element> elements(stored->size());
  if (!elements.empty())
    std::memcpy(elements.data(), stored->Data(), elements.size() * sizeof(Element));
  return elements;
}

}  // namespace hone
