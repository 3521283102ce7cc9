#include "compiler/emit/library/parameter_types.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Object/ObjectFile.h>

#include <set>

#include "runtime/base/error.h"

namespace hone::library {
namespace {

using namespace llvm::dwarf;
using llvm::DWARFDie;

DWARFDie type_of(const DWARFDie& entry) {
  return entry.getAttributeValueAsReferencedDie(DW_AT_type);
}

std::optional<DType> number_type(const DWARFDie& type) {
  const uint64_t encoding = toUnsigned(type.find(DW_AT_encoding), 0);
  const bool is_complex = encoding == DW_ATE_complex_float;
  const uint64_t bits = toUnsigned(type.find(DW_AT_byte_size), 0) * (is_complex ? 4 : 8);
  if (llvm::StringRef(type.getShortName()) == "__bf16") return DType::bf16;
  return parse_dtype(fmt::format("{}{}", is_complex || encoding == DW_ATE_float ? 'f' : 'i', bits));
}

std::optional<DType> element_type(const DWARFDie& type, bool follows_pointer) {
  if (!type || type.getTag() == DW_TAG_union_type) return std::nullopt;
  if (type.getTag() == DW_TAG_base_type) return number_type(type);
  if (type.getTag() == DW_TAG_pointer_type)
    return follows_pointer ? element_type(type_of(type), false) : std::nullopt;
  if (type.getTag() != DW_TAG_structure_type && type.getTag() != DW_TAG_class_type)
    return element_type(type_of(type), follows_pointer);
  std::set<std::optional<DType>> members;
  for (const DWARFDie& part : type.children()) {
    const bool is_static = part.find(DW_AT_declaration).has_value();
    if ((part.getTag() == DW_TAG_member && !is_static) || part.getTag() == DW_TAG_inheritance)
      members.insert(element_type(type_of(part), false));
  }
  return members.size() == 1 ? *members.begin() : std::nullopt;
}

}  // namespace

std::vector<std::optional<DType>> parameter_types(std::string_view object,
                                                  std::string_view variable) {
  auto file = llvm::object::ObjectFile::createObjectFile({llvm::StringRef(object), "object"});
  if (!file) throw InputError("the compiler wrote no object: {}", toString(file.takeError()));
  const auto information = llvm::DWARFContext::create(**file);
  std::vector<std::optional<DType>> types;
  for (const auto& unit : information->compile_units()) {
    for (const llvm::DWARFDebugInfoEntry& each : unit->dies()) {
      DWARFDie entry(unit.get(), &each);
      if (llvm::StringRef(entry.getShortName()) != llvm::StringRef(variable)) continue;
      while (entry && entry.getTag() != DW_TAG_subroutine_type) entry = type_of(entry);
      if (!entry) continue;
      for (const DWARFDie& parameter : entry.children())
        types.push_back(element_type(type_of(parameter), true));
      return types;
    }
  }
  return types;
}

}  // namespace hone::library
