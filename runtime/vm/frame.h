#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/vm/bytecode.h"
#include "runtime/vm/value.h"

namespace hone::vm {

/// The registers and sizes of one running function. It keeps its memory from call to call.
class Frame {
 public:
  void enter(const Function& function);

  /// Lets go of everything in the registers.
  void leave();

  const Function& function() const { return *function_; }
  Value& operator[](Operand operand) { return registers_[operand]; }

  const Instruction& next_instruction() { return function_->code[next_++]; }
  const Instruction& last_instruction() const { return function_->code[next_ - 1]; }
  void jump(int32_t instruction) { next_ = instruction; }

  int64_t evaluate(SizeId id) const { return function_->sizes.evaluate(id, sizes_); }
  void evaluate(std::span<const SizeId> ids, std::vector<int64_t>& values) const;

  int64_t offset_of(const Variant& variant, size_t buffer) const {
    return buffer < variant.offsets.size() ? evaluate(variant.offsets[buffer]) : 0;
  }

  /// Of the function's caches, if it has any.
  int64_t capacity() const { return sizes_[function_->capacity]; }

  /// Throws `InputError` for a negative size.
  void bind(int32_t variable, int64_t size);

  /// See `Opcode::next_turn`.
  void next_turn(int32_t variable);

  /// Matches what the destinations' registers hold against their types, as `Destination` says.
  /// Throws `InputError`, calling the destination a `role`, such as "input".
  void match(std::span<const Destination> destinations, std::string_view role);

 private:
  [[noreturn]] void reject(const Destination& destination, std::string_view role) const;

  const Function* function_ = nullptr;
  int32_t next_ = 0;
  std::vector<Value> registers_;
  std::vector<int64_t> sizes_;
};

}  // namespace hone::vm
