#include "tests/ptx/text/names.h"

namespace ptx {
namespace {

/// Makes room at the end of `used` bytes, and returns its offset.
uint32_t append(uint32_t& used, uint32_t alignment, uint32_t bytes) {
  const uint32_t offset = (used + alignment - 1) / alignment * alignment;
  used = offset + bytes;
  return offset;
}

}  // namespace

Names::Names(Entry& entry, const std::vector<Variable>& variables) : entry_(entry), scopes_(1) {
  for (const Variable& variable : variables) declare_variable(variable);
}

void Names::declare_registers(std::string_view name, int bits, std::optional<uint64_t> count) {
  Scope& scope = scopes_.back();
  const bool is_new =
      count ? scope.families.emplace(name, Family{bits, *count}).second
            : scope.operands.emplace(name, Operand{Operand::reg, entry_.rows++, bits}).second;
  if (!is_new) throw Fault("{} is declared twice", name);
}

void Names::declare_variable(const Variable& variable) {
  if (!scopes_.back().variables.emplace(variable.name, variable).second)
    throw Fault("{} is declared twice", variable.name);
}

void Names::declare_parameter(const Variable& parameter) {
  constexpr uint32_t most_bytes = 4096;
  std::vector<Parameter>& all = entry_.parameters;
  uint32_t used = all.empty() ? 0 : all.back().offset + all.back().bytes;
  all.push_back({append(used, parameter.alignment, parameter.bytes), parameter.bytes});
  if (used > most_bytes) throw Fault("the parameters take over {} bytes", most_bytes);
  scopes_.back().operands.emplace(parameter.name, symbol_at(all.back().offset));
}

void Names::declare_label(std::string_view name) {
  const Operand label{.kind = Operand::labels,
                      .parts = {{.kind = Operand::integer, .value = labels_.size()}}};
  if (!scopes_.back().operands.emplace(name, label).second)
    throw Fault("{} is declared twice", name);
  labels_.push_back(0);
}

void Names::define_label(std::string_view name) {
  labels_[find(name).parts[0].value] = static_cast<int>(entry_.code.size());
}

void Names::define_targets(std::string_view name, const std::vector<Operand>& labels) {
  std::vector<Operand>& targets = scopes_.back().operands.at(name).parts;
  targets.clear();
  for (const Operand& label : labels) {
    if (label.kind != Operand::labels) throw Fault("a branch's target must be a label");
    targets.push_back(label.parts[0]);
  }
}

Operand Names::find(std::string_view name) {
  const std::string_view prefix = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    auto& [operands, families, variables] = *scope;
    if (const auto known = operands.find(name); known != operands.end()) return known->second;
    if (const auto variable = variables.find(name); variable != variables.end())
      return operands.emplace(name, place(variable->second)).first->second;
    const auto family = families.find(prefix);
    if (family == families.end() || prefix == name) continue;
    if (number_in(name.substr(prefix.size()), 10) >= family->second.count) continue;
    const Operand made{Operand::reg, entry_.rows++, family->second.bits};
    return operands.emplace(name, made).first->second;
  }
  const std::optional<Operand> special = find_special(name);
  if (!special) throw Fault("{} is not declared", name);
  return scopes_[0].operands.emplace(name, *special).first->second;
}

void Names::finish() {
  const uint32_t dynamic = append(entry_.static_shared_bytes, dynamic_alignment_, 0);
  for (const Row row : dynamic_rows_) entry_.constants.emplace_back(row, shared_start + dynamic);
  for (Instruction& instruction : entry_.code)
    for (int& target : instruction.targets) target = labels_[target];
}

std::optional<Operand> Names::find_special(std::string_view name) {
  using enum SpecialRegister::Kind;
  const auto special = [&](SpecialRegister::Kind kind, int axis) {
    entry_.specials.push_back({entry_.rows, kind, axis});
    return Operand{Operand::symbol, entry_.rows++};
  };
  if (name == "%laneid") return special(laneid, 0);
  for (const auto& [start, kind] : {std::pair{"%tid", tid}, std::pair{"%ntid", ntid},
                                    std::pair{"%ctaid", ctaid}, std::pair{"%nctaid", nctaid}}) {
    for (int axis = 0; axis < 3; ++axis)
      if (name == fmt::format("{}.{}", start, "xyz"[axis])) return special(kind, axis);
  }
  return std::nullopt;
}

Operand Names::place(const Variable& variable) {
  if (variable.space == Space::global)
    return symbol_at(
        reinterpret_cast<uint64_t>(entry_.tables.emplace_back(variable.table)->data()));
  if (variable.space == Space::local)
    return symbol_at(append(entry_.local_bytes, variable.alignment, variable.bytes));
  if (variable.bytes != 0) {
    return symbol_at(shared_start +
                     append(entry_.static_shared_bytes, variable.alignment, variable.bytes));
  }
  dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
  return {Operand::symbol, dynamic_rows_.emplace_back(entry_.rows++)};
}

Operand Names::symbol_at(uint64_t address) {
  return {Operand::symbol, entry_.constants.emplace_back(entry_.rows++, address).first};
}

}  // namespace ptx
