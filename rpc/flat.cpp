#include "rpc/flat.h"

#include <flatbuffers/minireflect.h>

namespace hone::rpc::flat {
namespace {

using flatbuffers::ElementaryType;
using flatbuffers::TypeTable;

/// The walk tells it of each value before reading that value.
class ValueChecker : public flatbuffers::IterationVisitor {
 public:
  void Field(size_t /*index*/, size_t /*index_among_set*/, ElementaryType type, bool is_vector,
             const TypeTable* table, const char* /*name*/, const uint8_t* value) override {
    // A union's member 0 is none, and a field that is left out is 0.
    if (type == flatbuffers::ET_UTYPE && (value == nullptr || *value == 0))
      throw Error("a message is empty");
    if (value != nullptr && !is_vector) check_code(type, table, value);
  }

  void Element(size_t /*index*/, ElementaryType type, const TypeTable* table,
               const uint8_t* value) override {
    // A struct's alignment is not in its table. Those in Hone's vectors all hold 64-bit numbers.
    const bool is_struct = table != nullptr && table->st == flatbuffers::ST_STRUCT;
    const size_t alignment = is_struct ? 8 : flatbuffers::InlineSize(type, table);
    if (reinterpret_cast<uintptr_t>(value) % alignment != 0) throw Error("a message is misaligned");
    check_code(type, table, value);
  }

 private:
  /// Hone's enums are bytes, and number their members from 0.
  static void check_code(ElementaryType type, const TypeTable* table, const uint8_t* value) {
    if (table != nullptr && type != flatbuffers::ET_SEQUENCE && *value >= table->num_elems)
      throw Error("a message holds an unknown code, {}", *value);
  }
};

}  // namespace

std::string bytes_of(const flatbuffers::FlatBufferBuilder& finished) {
  return {reinterpret_cast<const char*>(finished.GetBufferPointer()), finished.GetSize()};
}

void check_values(const uint8_t* verified, const TypeTable* root) {
  ValueChecker checker;
  flatbuffers::IterateFlatBuffer(verified, root, &checker);
}

}  // namespace hone::rpc::flat
