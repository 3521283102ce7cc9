#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace hone {

struct DistinctKernel {
  std::string name;  ///< For people; distinct within the program.
  Kernel kernel;     ///< In canonical form.
  std::string text;  ///< `canonical_text(kernel)`, by which the database knows it.
  /// For each place that calls it, what the caller names each of `sizes_of(kernel)`.
  std::vector<std::vector<std::string>> calls;
};

/// The kernels of a program, with those that differ only in names merged.
struct DistinctKernels {
  /// `kernels[kernel].calls[call]`.
  struct Place {
    size_t kernel = 0;
    size_t call = 0;
  };

  std::vector<DistinctKernel> kernels;        ///< In order of first call.
  std::map<const KernelCall*, Place> places;  ///< Points into the program.
};

DistinctKernels find_distinct_kernels(const Program& program);

}  // namespace hone
