#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "compiler/kernel/kernel.h"

/// The operator library. An operator is a function from types and attributes to a kernel, for every
/// element type and for symbolic extents. It throws `InputError` when its operands do not fit.
///
/// A kernel's input may be declared with another shape of the same element count than the operand
/// has: an axis split in two, or a symbolic extent that must equal another. `Emitter::call`
/// reshapes such an operand, which is free and checks the count at run time.
namespace hone::ops {

using Index = std::vector<Expr>;

/// An input or stage of the kernel being built.
struct Operand {
  std::string name;
  TensorType type;

  DType dtype() const { return type.dtype; }
  const Shape& shape() const { return type.shape; }
  size_t rank() const { return type.shape.size(); }

  Expr operator()(Index index) const;

  /// The element that broadcasting to `shape` puts at `index`.
  Expr broadcast(const Index& index, const Shape& to) const;
};

/// Writes a kernel as a series of formulas:
///
///     KernelBuilder k("row_sums");
///     const Operand x = k.input("x", type);
///     return k.finish({k.reduce("y", {rows}, Combiner::sum, {columns},
///                               [&](const Index& i, const Index& r) { return x({i[0], r[0]});
///                               })});
class KernelBuilder {
 public:
  using Element = std::function<Expr(const Index&)>;
  using Term = std::function<Expr(const Index& outer, const Index& inner)>;
  using Terms = std::function<std::vector<Expr>(const Index& outer, const Index& inner)>;

  struct Update {
    Index position;
    Expr value;
  };

  explicit KernelBuilder(std::string name);

  Operand input(std::string name, TensorType type);

  /// An input that will be read with `Operand::broadcast(..., to)`.
  Operand broadcast_input(std::string name, const TensorType& type, const Shape& to);

  Operand map(std::string name, const Shape& shape, const Element& element);
  Operand reduce(std::string name, const Shape& shape, Combiner combiner, const Shape& inner,
                 const Term& term);
  Operand reduce(std::string name, const Shape& shape, const TupleCombiner& combiner,
                 const Shape& inner, const Terms& terms);
  Operand sum(std::string name, const Shape& shape, const Shape& inner, const Term& term);
  Operand scan(std::string name, const Shape& shape, Combiner combiner, size_t axis,
               const Element& element);
  Operand scatter(std::string name, const Shape& shape, const Element& initial, Combiner combiner,
                  const Shape& inner, const std::function<Update(const Index&)>& update);

  /// `value` as `dtype`: itself, or a stage that casts it.
  Operand converted(const Operand& value, DType dtype);

  /// Names the axes apart from the symbolic sizes, simplifies, and drops unused stages.
  Kernel finish(const std::vector<Operand>& outputs);

 private:
  Operand add(Stage stage);

  Kernel kernel_;
};

// Indices and shapes are both lists of expressions, and these edit either.

Index with(Index list, size_t at, Expr value);
Index without(Index list, size_t at);
Index inserted(Index list, size_t at, Expr value);
Index joined(Index front, const Index& back);
Index part(const Index& list, size_t begin, size_t end);
Index from(const Index& list, size_t begin);

/// The row-major place of `index` in `shape`, and its inverse.
Expr flatten_index(const Index& index, const Shape& shape);
Index unflatten_index(const Expr& offset, const Shape& shape);

}  // namespace hone::ops
