#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/frontend/onnx/file/model.h"
#include "compiler/kernel/rename.h"

namespace hone::onnx {

/// The symbolic sizes of a model's inputs.
///
/// A file may use one name for dimensions that differ: Optimum gives a decoder's empty cache the
/// name of the encoder's length. So each dimension starts as a size of its own. Sizes with one name
/// in the file are namesakes, and become one size only where the graph relates them.
class InputSizes {
 public:
  /// Takes the sizes' names from `names`.
  InputSizes(const std::vector<GraphInput>& inputs, NameSupply& names);

  /// The input's type must be supported.
  const TensorType& type_of(const std::string& input) const { return types_.at(input); }

  bool contains(const std::string& size) const { return positions_.contains(size); }

  /// From each size to the first of its namesakes, if that is another.
  const Renaming& namesakes() const { return namesakes_; }

  /// A dimension that no input has gets a new size.
  TensorType like(const InputType& declared, const std::function<Expr()>& new_size) const;

  /// With each size as the first of its namesakes.
  TensorType merged(TensorType type) const;

  /// The namesakes that `condition` relates: those that must be equal for one of its equalities to
  /// hold at all sizes. Each is bound to an earlier one.
  ///
  ///     n_1 + m == n + m  ->  n_1 = n
  ///     n_1 + n == m      ->  none
  Bindings related_by(const Expr& condition) const;

 private:
  Bindings merge_namesakes_in(const Expr& expr) const;

  std::map<std::string, TensorType> types_;
  Renaming namesakes_;
  std::map<std::string, size_t> positions_;  ///< Of all sizes, in order of appearance.
};

}  // namespace hone::onnx
