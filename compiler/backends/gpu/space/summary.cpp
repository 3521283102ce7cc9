#include "compiler/backends/gpu/space/summary.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/loops/gpu_launch.h"

namespace hone::gpu {
namespace {

double instructions_for(const Expr& node) {
  switch (node->op) {
    case Op::constant:
    case Op::load:
    case Op::read:
    case Op::bitcast:
    case Op::tuple:
      return 0;
    case Op::add:
      return node[0]->op == Op::mul || node[1]->op == Op::mul ? 0 : 1;
    case Op::select:  // A tile settles the cases of a transform.
      return node[0]->op == Op::equal && is_data_free(node[0]) ? 0 : 1;
    case Op::div:
    case Op::sqrt:
    case Op::exp:
      return 12;
    case Op::tanh:
    case Op::erf:
    case Op::log:
      return 25;
    case Op::pow:
      return node[1]->op == Op::constant ? 2 : 200;
    default:
      return (node->op >= Op::sin && node->op <= Op::atanh) || node->op == Op::mod ? 100 : 1;
  }
}

FlatAccess access_of(const Expr& read, AccessAnalysis& analysis) {
  FlatAccess access{read->name, byte_size(read->dtype)};
  access.is_guarded = read[1].as_integer() != 1;
  for (const std::optional<int64_t> step : analysis.first_steps(read[0])) {
    const size_t axis = access.strides.size();
    const int64_t stride = std::abs(step.value_or(FlatAccess::unknown_stride));
    int64_t lanes =
        stride == 1 ? std::min<int64_t>(widest_vector_bytes / access.element_bytes, 4) : 1;
    while (lanes > 1 && !analysis.is_aligned_run(read[0], read[1], axis, lanes)) lanes /= 2;
    access.strides.push_back(stride);
    access.vectors.push_back(lanes);
  }
  for_each_node(read[0], [&](const Expr& node) {
    if (node->op == Op::div || node->op == Op::mod) ++access.divisions;
    if (node->op == Op::checked) ++access.checks;
  });
  return access;
}

class Summarizer {
 public:
  explicit Summarizer(AccessAnalysis& analysis) : analysis_(analysis) {}

  Summary run(const Expr& expr) {
    summary_.axes = analysis_.axes_of(expr);
    visit(expr);
    return summary_;
  }

 private:
  /// Returns the axes along which neighbouring points differ.
  AxisSet visit(const Expr& expr) {
    if (const auto found = visited_.find(expr); found != visited_.end()) return found->second;
    AxisSet moving = expr->op == Op::load ? ~AxisSet{0} : 0;
    if (is_data_free(expr)) {
      const std::vector<std::optional<int64_t>> steps = analysis_.first_steps(expr);
      for (size_t axis = 0; axis < steps.size(); ++axis) {
        if (steps[axis] != 0) moving |= only(axis);
      }
      return visited_[expr] = moving;
    }
    for (const Expr& arg : expr->args) moving |= visit(arg);
    if (expr->op == Op::read) summary_.reads.push_back(access_of(expr, analysis_));
    add_work(summary_.work, moving, instructions_for(expr));
    return visited_[expr] = moving;
  }

  AccessAnalysis& analysis_;
  Summary summary_;
  std::unordered_map<Expr, AxisSet, ExprHash> visited_;
};

}  // namespace

Summary summarize(const Expr& expr, AccessAnalysis& analysis) {
  return Summarizer(analysis).run(expr);
}

int64_t widest_stride(const Summary& summary, size_t axis) {
  int64_t widest = 0;
  for (const FlatAccess& read : summary.reads) widest = std::max(widest, read.strides[axis]);
  return widest == 0 ? FlatAccess::unknown_stride : widest;
}

}  // namespace hone::gpu
