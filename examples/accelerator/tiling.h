// A convolution's schedule, and the instructions that follow from it.
#pragma once

#include "convolution.h"

namespace npu {

/// The buffers of a program. The residuals follow, and then a buffer for each parameter.
enum Buffer : int32_t { input_buffer, weight_buffer, output_buffer, first_residual_buffer };

constexpr int32_t blocks_of(int32_t channels) { return (channels + lanes - 1) / lanes; }

/// A tile of the output stays in the sums while its input channels pass, a step at a time.
struct Tiling {
  int32_t rows = 1;
  int32_t columns = 1;
  int32_t out_blocks = 1;
  int32_t in_blocks = 1;   ///< Of a step.
  int32_t load_slots = 1;  ///< With more than one, the next steps load during this one's products.
  int32_t sum_slots = 1;   ///< With two, a tile is stored during the next one's products.
};

bool fits(const Convolution& convolution, const Tiling& tiling);

/// A rough count, from the work of each queue.
double estimate_cycles(const Convolution& convolution, const Tiling& tiling);

/// The weights are `i8[out block, in block, row, column, in lane, out lane]`.
Program generate(const Convolution& convolution, const Tiling& tiling);

}  // namespace npu
