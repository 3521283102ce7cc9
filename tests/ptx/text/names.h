#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "tests/ptx/instructions/decoder.h"
#include "tests/ptx/text/variable.h"

namespace ptx {

/// The names that an entry can see, in nested scopes. A register gets its row, and a variable its
/// memory, when it is first used.
class Names {
 public:
  /// The module's variables are the outermost scope.
  Names(Entry& entry, const std::vector<Variable>& variables);

  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }

  /// With a count, as in `%r<9>`, the name is a prefix.
  void declare_registers(std::string_view name, int bits, std::optional<uint64_t> count);
  void declare_variable(const Variable& variable);
  void declare_parameter(const Variable& parameter);
  /// A label is declared when its scope opens, and defined when its place is reached.
  void declare_label(std::string_view name);
  void define_label(std::string_view name);
  /// Makes a label stand for a list of others.
  void define_targets(std::string_view name, const std::vector<Operand>& labels);

  Operand find(std::string_view name);

  /// Places the dynamic shared memory after the static, and gives the branches their targets.
  void finish();

 private:
  struct Family {
    int bits;
    uint64_t count;
  };
  struct Scope {
    std::unordered_map<std::string_view, Operand> operands;
    std::unordered_map<std::string_view, Family> families;
    std::unordered_map<std::string_view, Variable> variables;
  };

  std::optional<Operand> find_special(std::string_view name);
  Operand place(const Variable& variable);
  Operand symbol_at(uint64_t address);

  Entry& entry_;
  std::vector<Scope> scopes_;
  std::vector<int> labels_;  ///< The place of each in the code.
  std::vector<Row> dynamic_rows_;
  uint32_t dynamic_alignment_ = 1;
};

}  // namespace ptx
