// Which of Hone's kernels the accelerator can run.
#pragma once

#include <hone/plugin.h>

#include <optional>

#include "instructions.h"

namespace npu {

/// How a convolution walks its input's rows, or its columns.
struct Window {
  int32_t inputs = 1;
  int32_t outputs = 1;
  int32_t taps = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t start = 0;  ///< Where the first output's first tap is. Padding makes it negative.

  int32_t inputs_for(int32_t count) const {
    return (count - 1) * stride + (taps - 1) * dilation + 1;
  }
};

struct Operand {
  std::string name;
  Element element = Element::u8;
};

/// A convolution of bytes, and what the vector unit makes of its sums. Channels come last.
struct Convolution {
  int32_t batch = 1;
  Window rows;
  Window columns;
  int32_t in_channels = 0;
  int32_t out_channels = 0;
  int32_t padding_byte = 0;

  Operand input;
  bool has_channels_first = false;  ///< Then the host transposes the input.
  std::string weights;              ///< `i8[out, in, row, column]`.
  Operand output;

  /// `read_tile` numbers the sums as 0, and then `residuals`. `read_block` numbers `parameters`.
  std::vector<Vector::Step> steps;
  std::vector<Operand> residuals;       ///< Tensors of the output's shape.
  std::vector<std::string> parameters;  ///< 32-bit values in Hone's language, for the `channel`.
};

std::optional<Convolution> match_convolution(const hone_plugin_kernel& kernel);

}  // namespace npu
