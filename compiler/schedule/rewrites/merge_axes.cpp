#include "compiler/schedule/rewrites/merge_axes.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/kernel/simplify.h"

namespace hone {
namespace {

/// Two neighbouring dimensions of a tensor, named by the outer one.
using Seam = std::pair<std::string, size_t>;

/// Two axes of a stage.
struct Pair {
  std::string stage;
  Axis outer;
  Axis inner;

  bool operator==(const Pair&) const = default;
};

/// Merging one pair of axes forces others: the dimensions that it indexes, the axes that define
/// those, and the axes of their other readers. This follows the chain to its end, or to an access
/// that uses one of a pair without the other.
class Merger {
 public:
  explicit Merger(const Kernel& kernel) : kernel_(kernel) {}

  std::optional<Kernel> merge(const Pair& first) {
    if (!add_pair(first)) return std::nullopt;
    Kernel result = kernel_;
    for (Input& input : result.inputs) {
      if (const std::optional<size_t> dim = seam_of(input.name)) {
        Shape& shape = input.type.shape;
        shape[*dim] = simplify(shape[*dim] * shape[*dim + 1]);
        shape.erase(shape.begin() + static_cast<ptrdiff_t>(*dim) + 1);
      }
    }
    for (Stage& stage : result.stages) merge_in(stage);
    return result;
  }

 private:
  std::optional<size_t> seam_of(const std::string& tensor) const {
    const auto found = std::ranges::find(seams_, tensor, &Seam::first);
    return found == seams_.end() ? std::nullopt : std::optional(found->second);
  }

  /// The pair of `stage` that indexes the seam at `dim` of `access`, if one does.
  std::optional<Pair> pair_at(const Stage& stage, const Expr& access, size_t dim) const {
    const Shape shape = kernel_.type_of(access->name).shape;
    if (dim + 1 >= shape.size()) return std::nullopt;
    if (access[dim]->op != Op::variable || access[dim + 1]->op != Op::variable) return std::nullopt;
    const Pair pair{
        stage.name, {access[dim]->name, shape[dim]}, {access[dim + 1]->name, shape[dim + 1]}};
    for (const std::vector<Axis>* axes : {&stage.axes, &stage.inner_axes}) {
      const auto outer = std::ranges::find(*axes, pair.outer);
      if (outer != axes->end() && outer + 1 != axes->end() && outer[1] == pair.inner) return pair;
    }
    return std::nullopt;
  }

  bool add_pair(const Pair& pair) {
    const auto known = std::ranges::find(pairs_, pair.stage, &Pair::stage);
    if (known != pairs_.end()) return *known == pair;
    pairs_.push_back(pair);
    const Stage& stage = *kernel_.find_stage(pair.stage);
    if (stage.kind != Stage::Kind::map && stage.kind != Stage::Kind::reduce) return false;
    const auto own = std::ranges::find(stage.axes, pair.outer);
    if (own != stage.axes.end() && !add_seam({stage.name, own - stage.axes.begin()})) return false;

    bool consistent = true;
    const Expr rest = rewrite(stage.value, [&](const Expr& node) {
      if (node->op != Op::load) return node;
      for (size_t dim = 0; dim < node->args.size(); ++dim) {
        if (pair_at(stage, node, dim) != pair) continue;
        consistent = consistent && add_seam({node->name, dim});
        std::vector<Expr> indices = node->args;
        indices[dim] = indices[dim + 1] = 0;
        return node.with_args(std::move(indices));
      }
      return node;
    });
    const std::set<std::string> other_uses = variables_of(rest);
    return consistent && !other_uses.contains(pair.outer.name) &&
           !other_uses.contains(pair.inner.name);
  }

  bool add_seam(const Seam& seam) {
    if (const std::optional<size_t> known = seam_of(seam.first)) return *known == seam.second;
    seams_.push_back(seam);
    const Stage* source = kernel_.find_stage(seam.first);
    if (source != nullptr &&
        !add_pair({seam.first, source->axes[seam.second], source->axes[seam.second + 1]})) {
      return false;
    }
    for (const Stage& reader : kernel_.stages) {
      for (const Expr& expr : reader.expressions()) {
        for (const Expr& access : loads_of(expr)) {
          if (access->name != seam.first) continue;
          const std::optional<Pair> pair = pair_at(reader, access, seam.second);
          if (!pair || !add_pair(*pair)) return false;
        }
      }
    }
    return true;
  }

  void merge_in(Stage& stage) const {
    const auto pair = std::ranges::find(pairs_, stage.name, &Pair::stage);
    if (pair == pairs_.end()) return;
    for (std::vector<Axis>* axes : {&stage.axes, &stage.inner_axes}) {
      if (std::erase(*axes, pair->inner) == 0) continue;
      std::ranges::find(*axes, pair->outer)->extent =
          simplify(pair->outer.extent * pair->inner.extent);
    }
    stage.value = rewrite(stage.value, [&](const Expr& node) {
      const std::optional<size_t> dim = node->op == Op::load ? seam_of(node->name) : std::nullopt;
      if (!dim) return node;
      std::vector<Expr> indices = node->args;
      indices.erase(indices.begin() + static_cast<ptrdiff_t>(*dim) + 1);
      return node.with_args(std::move(indices));
    });
  }

  const Kernel& kernel_;
  std::vector<Pair> pairs_;  ///< At most one for each stage.
  std::vector<Seam> seams_;  ///< At most one for each tensor.
};

std::optional<Kernel> merge_one_pair(const Kernel& kernel) {
  for (const Stage& stage : kernel.stages) {
    for (const std::vector<Axis>* axes : {&stage.axes, &stage.inner_axes}) {
      for (size_t i = 0; i + 1 < axes->size(); ++i) {
        const Pair pair{stage.name, (*axes)[i], (*axes)[i + 1]};
        if (pair.outer.extent == 1 || pair.inner.extent == 1) continue;
        if (auto merged = Merger(kernel).merge(pair)) return merged;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Kernel> merge_axes(const Kernel& kernel) {
  std::optional<Kernel> merged = merge_one_pair(kernel);
  if (!merged) return std::nullopt;
  return merge_axes(*merged).value_or(*merged);
}

}  // namespace hone
