#pragma once

#include "compiler/graph/graph.h"

/// Passes that let a product read a factor where it lies, with no copy in between. They need
/// constants marked, and each product still a kernel of its own. What they leave unused stays.
namespace hone {

/// Scales a product's sum in place of its factor. The kernel that scaled the factor becomes a view.
///
///     t = k * 0.35;  y = sum(q[i, r] * t[j, r])  ->  t = k;  y = sum(q[i, r] * t[j, r]) * 0.35
Function scale_after_products(const Function& function);

/// Makes a sum of masked products a sum of products, as a transposed convolution's is. Both factors
/// take the mask, so an infinity that it hides stays hidden.
///
///     sum(select(tap < 3, x[i, tap] * w[tap], 0))
///       ->  sum(select(tap < 3, x[i, tap], 0) * select(tap < 3, w[tap], 0))
Function mask_factors(const Function& function);

/// Computes a product of activations in the shape of the reshape that merges its batch axes. Heads
/// that share their keys then do not keep attention from fusing.
///
///     y[g, h, i, j] = sum(q[g, h, i, r] * k[g, r, j]);  reshape(y, [6, s, s])
///       ->  y[h, i, j] = sum(q[h / 3, h % 3, i, r] * k[h / 3, r, j])
Function merge_batch_axes(const Function& function);

/// Makes such a product read through a reshape of batch axes: to the source of a view, or else to
/// the reshape's own source if that saves a division. A call may get the same argument twice.
///
///     t = reshape(broadcast_to(k, [2, 3, d, s]), [6, d, s]);  t[h, r, j]  ->  k[h / 3, 0, r, j]
Function read_through_batches(const Function& function);

}  // namespace hone
