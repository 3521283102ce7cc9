#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "include/hone/plugin.h"

namespace hone::plugin {

/// A kernel of fixed sizes in the structures of include/hone/plugin.h.
class KernelView {
 public:
  KernelView(const Kernel& kernel, const std::string& model);
  KernelView(const KernelView&) = delete;
  KernelView& operator=(const KernelView&) = delete;

  const hone_plugin_kernel* get() const { return &view_; }

 private:
  using Known = std::unordered_map<Expr, const hone_expression*, ExprHash>;

  const char* keep(std::string_view text) { return texts_.emplace_back(text).c_str(); }
  hone_plugin_tensor& add_tensor(const std::string& name, const TensorType& type,
                                 const std::vector<Axis>& reduced);
  const hone_expression* view_of(const Expr& expr, const std::vector<Axis>& axes, Known& known);

  std::deque<std::string> texts_;
  std::deque<std::vector<int64_t>> extents_;
  std::deque<std::vector<const hone_expression*>> operands_;
  std::deque<hone_expression> expressions_;
  std::vector<hone_plugin_tensor> tensors_;
  hone_plugin_kernel view_{};
};

}  // namespace hone::plugin
