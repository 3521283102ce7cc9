#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/loops/loop_ir.h"

namespace hone::gpu {

/// Writes a launch's statements in a language of C's family. Names are made up, so that none of the
/// user's text is ever code.
class SourceWriter {
 public:
  virtual ~SourceWriter() = default;

 protected:
  /// What precedes a variable's name where it is declared.
  virtual std::string declared_type(const Expr& variable, bool is_constant) = 0;
  /// For any but a variable.
  virtual std::string operation(const Expr& expr) = 0;
  virtual std::string loop_head(const For& loop) = 0;
  virtual void write_store(const Write& write) = 0;
  virtual void write_barrier(const Barrier& barrier) = 0;

  void write(const Body& body);
  std::string expression(const Expr& expr);
  const std::string& declare(const std::string& variable);
  void line(const std::string& content);
  void block(const std::string& head, const std::function<void()>& write_body);
  /// Forgets the variables too.
  std::string take_text();

 private:
  void write(const Statement& statement);
  bool is_lasting_quotient(const Expr& expr) const;

  std::string text_;
  std::map<std::string, std::string> names_;
  std::set<std::string> registers_;
  /// For each open block, the names of the quotients and remainders that it has computed.
  std::vector<std::unordered_map<Expr, std::string, ExprHash>> quotients_;
};

}  // namespace hone::gpu
