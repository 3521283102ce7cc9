#pragma once

#include "compiler/graph/graph.h"

namespace hone {

/// Shortens each quantisation of a value that is linear in 8-bit codes and in integer contractions
/// to one multiply-add for each of them. A clamp that saturation makes needless goes, and so does
/// a round trip that gives back its codes. Needs constants marked.
///
///     u8(nearest_code(max(f32(dot - c[k]) * s + b[k], 0) / t))
///       ->  u8(nearest_code(f32(dot) * m + o[k]))
///
/// A value on or next to the boundary between two codes may get the other one, so a plain `round`
/// is left as it is.
Function fold_scales(const Function& function);

/// Makes each `nearest_code` a plain `round`, once nothing is left to fold. A dequantisation that
/// was not folded is rounded before any sum, so that it has one value for all its readers.
Function unmark_codes(const Function& function);

}  // namespace hone
