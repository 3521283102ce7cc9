#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace hone {

/// From old names to new ones. Renamings happen all at once, and names not listed stay.
using Renaming = std::map<std::string, std::string>;

void rename(std::string& name, const Renaming& names);
/// A variable of the same type with another name, or the same access to another tensor.
Expr with_name(const Expr& expr, std::string name);
Expr rename_tensors(const Expr& expr, const Renaming& names);
Kernel rename_tensors(const Kernel& kernel, const Renaming& names);

/// Renames axes, inner axes and symbolic sizes alike.
Stage rename_variables(const Stage& stage, const Renaming& names);

/// Hands out names that differ from each other.
class NameSupply {
 public:
  void reserve(const std::string& name) { taken_.insert(name); }

  /// `wanted` if it is free, or else that with a number: "x", "x_1", "x_2".
  std::string fresh(const std::string& wanted);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> last_suffix_;
};

/// Gives names that none of the kernel's tensors has.
NameSupply tensor_name_supply(const Kernel& kernel);

}  // namespace hone
