#pragma once

#include <functional>
#include <span>

#include "compiler/loops/procedure/values.h"

namespace hone::procedure {

/// What differs between devices.
struct Machine {
  Instructions instructions;
  DType (*stored_as)(DType) = nullptr;
  int lanes = 1;           ///< Of a vector loop that gives no number. With 1 there are no vectors.
  int64_t most_tasks = 1;  ///< Into which a CPU cuts a parallel loop.
  int64_t block_threads = 0;  ///< The most. It is 0 on a CPU.
  int64_t shared_bytes = 0;

  bool is_gpu() const { return block_threads > 0; }
};

/// Lowers the statements that one thread runs.
class Statements {
 public:
  /// Finds room for an array, or for a scalar that other phases use.
  using Allocator = std::function<std::optional<Array>(const Step& declaration)>;

  /// With `ignores_marks`, every loop is a plain one.
  Statements(LoopBuilder& builder, Values& values, const Machine& machine, bool ignores_marks,
             Allocator allocate)
      : builder_(builder),
        math_(builder),
        values_(values),
        machine_(machine),
        ignores_marks_(ignores_marks),
        allocate_(std::move(allocate)) {}

  void lower(std::span<const Step> steps);

  /// Zeros the elements `first`, `first + stride` and so on, where `first` is a term.
  void clear(const Array& array, const Expr& first, int64_t stride);

 private:
  void lower(const Step& step);
  void declare(const Step& step);
  void branch(const Step& step);
  void loop(const Step& step);
  /// Emits the `total` iterations, `copies` vectors of `lanes` at a time.
  void iterate(const Step& step, const Expr& counter, const Expr& total, int lanes, int64_t copies);
  void with_partial_sums(std::span<const Step* const> sums, int lanes,
                         const std::function<void()>& work);

  LoopBuilder& builder_;
  Arithmetic math_;
  Values& values_;
  const Machine& machine_;
  bool ignores_marks_;
  Allocator allocate_;
  int64_t lowered_ = 0;
};

}  // namespace hone::procedure
