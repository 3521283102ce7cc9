#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ops/kernel_builder.h"

/// Operators that rescale elements by a statistic of their row or channel. Channels are on axis 1.
namespace hone::ops {

/// A row that is all -infinity gives NaN, or zeros with `allow_empty_rows`.
Kernel softmax(const TensorType& x, const std::vector<size_t>& axes, bool allow_empty_rows = false);
Kernel log_softmax(const TensorType& x, const std::vector<size_t>& axes);

struct Standardization {
  std::vector<size_t> axes;
  double epsilon = 1e-5;
  bool subtract_mean = true;        ///< Without, it is RMS normalisation.
  std::optional<TensorType> scale;  ///< Operands after `x`, which broadcast to it.
  std::optional<TensorType> bias;
  bool give_statistics = false;  ///< Also outputs the mean and the reciprocal deviation of each
                                 ///< row, with dimensions kept, in the working type.
};

/// (x - mean) / sqrt(variance + epsilon) * scale + bias.
Kernel layer_norm(const TensorType& x, const Standardization& options);

/// Takes x, then scale, bias, mean and variance, which broadcast to it.
Kernel batch_norm(const TensorType& x, const std::vector<TensorType>& parameters, double epsilon);

/// x / sqrt(max(sum of squares, epsilon)).
Kernel l2_normalize(const TensorType& x, const std::vector<size_t>& axes, double epsilon);

/// x over its row's L1 or L2 norm; a row of zeros stays so.
Kernel lp_normalize(const TensorType& x, size_t axis, int64_t order);

struct LocalResponse {
  int64_t size = 1;
  size_t axis = 1;
  double alpha = 1e-4;
  double beta = 0.75;
  double bias = 1;
};

/// x / (bias + alpha * windowed sum of squares / size) ^ beta.
Kernel lrn(const TensorType& x, const LocalResponse& options);

}  // namespace hone::ops
