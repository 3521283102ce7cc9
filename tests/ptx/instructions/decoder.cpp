#include "tests/ptx/instructions/decoder.h"

#include <algorithm>

namespace ptx {
namespace {

constexpr std::pair<std::string_view, Type> types[]{
    {"pred", pred},
    {"b8", {Type::untyped, 8}},
    {"b16", {Type::untyped, 16}},
    {"b32", b32},
    {"b64", b64},
    {"u8", {Type::unsigned_integer, 8}},
    {"u16", {Type::unsigned_integer, 16}},
    {"u32", {Type::unsigned_integer, 32}},
    {"u64", {Type::unsigned_integer, 64}},
    {"u16x2", {Type::unsigned_integer, 16, {}, 2}},
    {"s8", {Type::signed_integer, 8}},
    {"s16", {Type::signed_integer, 16}},
    {"s32", s32},
    {"s64", {Type::signed_integer, 64}},
    {"s16x2", {Type::signed_integer, 16, {}, 2}},
    {"f16", {Type::floating, 16, half}},
    {"f16x2", {Type::floating, 16, half, 2}},
    {"bf16", {Type::floating, 16, bfloat}},
    {"bf16x2", {Type::floating, 16, bfloat, 2}},
    {"tf32", {Type::floating, 32, tensor_float}},
    {"f32", f32},
    {"f64", {Type::floating, 64, double_precision}},
};

[[noreturn]] void refuse_without(Decoder::Names names) {
  std::string list;
  for (const std::string_view name : names) list += fmt::format(" .{}", name);
  throw Fault("the interpreter knows it only with{}{}", names.size() > 1 ? " one of" : "", list);
}

void check_width(const Operand& given, Type type, Decoder::Fit fit) {
  if (given.bits == type.width() || (fit == Decoder::or_wider && given.bits > type.width())) return;
  throw Fault("a register of {} bits stands for an operand of {}", given.bits, type.width());
}

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  for (const auto& [known, type] : types)
    if (known == name) return type;
  return std::nullopt;
}

Decoder::Decoder(const Isa& isa, Entry& owner, Instruction& decoded, std::vector<Operand> operands)
    : entry(owner), instruction(decoded), isa_(isa), operands_(std::move(operands)) {
  std::string_view rest = instruction.name;
  for (size_t dot = 0; (dot = rest.rfind('.')) != std::string_view::npos;) {
    modifiers_.insert(modifiers_.begin(), rest.substr(dot + 1));
    rest = rest.substr(0, dot);
  }
  opcode_ = rest;
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<int> Decoder::take_any(Names names) {
  for (const std::string_view modifier : modifiers_) {
    const auto* found = std::ranges::find(names, modifier);
    if (found != names.end() && take(modifier)) return found - names.begin();
  }
  return std::nullopt;
}

int Decoder::take_one(Names names) {
  if (const std::optional<int> position = take_any(names)) return *position;
  refuse_without(names);
}

std::string_view Decoder::take_starting(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_)
    if (modifier.starts_with(prefix) && take(modifier)) return modifier.substr(prefix.size());
  throw Fault("the interpreter knows it only with .{}...", prefix);
}

bool Decoder::take_shared() {
  if (!take("shared::cta")) return take("shared");
  needs(0, 78);
  return true;
}

void Decoder::take_aligned() {
  take_one({"sync"});
  take_one({"aligned"});
  instruction.meeting = Instruction::Meeting::warp;
}

std::optional<Rounding> Decoder::take_rounding() {
  const std::optional<int> mode = take_any({"rn", "rz", "rm", "rp"});
  return mode ? std::optional(static_cast<Rounding>(*mode)) : std::nullopt;
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_)
    if (const std::optional<Type> type = type_named(modifier); type && take(modifier)) return *type;
  throw Fault("it lacks a type that the interpreter knows");
}

Type Decoder::take_type(Names names) {
  const Type type = take_type();
  for (const std::string_view name : names)
    if (type_named(name) == type) return type;
  refuse_without(names);
}

bool Decoder::has_float_type() const {
  return std::ranges::any_of(modifiers_, [](std::string_view modifier) {
    return type_named(modifier).value_or(pred).kind == Type::floating;
  });
}

void Decoder::needs(int capability, int version) const {
  if (isa_.capability < capability)
    throw Fault("it needs sm_{}, and the .target is sm_{}", capability, isa_.capability);
  if (isa_.version < version) {
    throw Fault("it needs PTX {:.1f}, and the .version is {:.1f}", version / 10.0,
                isa_.version / 10.0);
  }
}

void Decoder::needs_sm_90a() const {
  if (isa_.capability != 90 || !isa_.is_specific)
    throw Fault("it needs sm_90a, and the .target is sm_{}", isa_.capability);
}

const Operand& Decoder::peek(size_t ahead) const {
  if (next_ + ahead >= operands_.size()) throw Fault("it has too few operands");
  return operands_[next_ + ahead];
}

const Operand& Decoder::operand() {
  const Operand& next = peek();
  ++next_;
  return next;
}

std::pair<Row, Row> Decoder::result_and_predicate(Type type) {
  const Operand& given = operand();
  if (given.kind != Operand::pair) return {result_in(given, type, exact), entry.rows++};
  return {result_in(given.parts[0], type, exact), result_in(given.parts[1], pred, exact)};
}

std::vector<Row> Decoder::results(size_t count, Type type, Fit fit) {
  std::vector<Row> rows;
  for (const Operand& item : items(count)) rows.push_back(result_in(item, type, fit));
  return rows;
}

std::vector<Row> Decoder::sources(size_t count, Type type, Fit fit) {
  std::vector<Row> rows;
  for (const Operand& item : items(count)) rows.push_back(source_in(item, type, fit));
  return rows;
}

Condition Decoder::condition() {
  Operand given = operand();
  const bool is_negated = std::exchange(given.is_negated, false);
  return {source_in(given, pred, exact), is_negated};
}

int64_t Decoder::immediate() {
  const Operand& given = operand();
  if (given.kind != Operand::integer) throw Fault("operand {} must be a constant", next_);
  return static_cast<int64_t>(given.value);
}

Address Decoder::address(std::vector<Row>* coordinates) {
  const Operand& given = operand();
  if (given.kind != Operand::address) throw Fault("operand {} must be an address", next_);
  const size_t wanted = coordinates == nullptr ? 0 : coordinates->size();
  if (given.parts.size() != 1 + wanted) throw Fault("the address needs {} coordinates", wanted);
  for (size_t i = 0; i < wanted; ++i) (*coordinates)[i] = source_in(given.parts[1 + i], s32, exact);
  const Operand& base = given.parts[0];
  const Type type = base.bits == 32 ? b32 : b64;
  return {source_in(base, type, exact), low_bits(type.bits), given.value};
}

Row Decoder::members() {
  instruction.meeting = Instruction::Meeting::members;
  return instruction.members = source(b32);
}

Row Decoder::constant(uint64_t value) {
  for (const auto& [row, known] : entry.constants)
    if (known == value) return row;
  return entry.constants.emplace_back(entry.rows++, value).first;
}

void Decoder::finish() const {
  if (!modifiers_.empty()) throw Fault("the interpreter does not know .{} here", modifiers_[0]);
  if (has_operand()) throw Fault("it has too many operands");
}

Row Decoder::result_in(const Operand& given, Type type, Fit fit) {
  if (given.kind == Operand::sink) return entry.rows++;
  if (given.kind != Operand::reg || given.is_negated)
    throw Fault("operand {} must be a register", next_);
  check_width(given, type, fit);
  return instruction.writes.emplace_back(given.row);
}

Row Decoder::source_in(const Operand& given, Type type, Fit fit) {
  if (given.is_negated) throw Fault("operand {} cannot be negated", next_);
  if (given.kind == Operand::symbol) return given.row;
  if (given.kind == Operand::integer && type.kind != Type::floating) return constant(given.value);
  if (given.kind == Operand::real && given.bits == type.width()) return constant(given.value);
  if (given.kind == Operand::real && type == f32)
    return constant(rounded(value_of(given.value, double_precision), single, {}));
  if (given.kind != Operand::reg) throw Fault("operand {} does not suit its type", next_);
  check_width(given, type, fit);
  return instruction.reads.emplace_back(given.row);
}

std::span<const Operand> Decoder::items(size_t count) {
  const Operand& given = operand();
  const auto all = given.kind == Operand::vector ? std::span(given.parts) : std::span(&given, 1);
  if (all.size() != count)
    throw Fault("operand {} has {} registers, and needs {}", next_, all.size(), count);
  return all;
}

}  // namespace ptx
