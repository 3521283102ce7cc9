#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "compiler/graph/interpret.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/sizes.h"

/// What the tests of whole programs share.
namespace hone {

/// Floats from -1 to 1, and integers from 0 to 2.
inline Tensor random_tensor(const TensorType& type, std::mt19937& random, int64_t every_size = 3) {
  Bindings sizes;
  bind_lone_sizes(type.shape, Shape(type.shape.size(), every_size), sizes);
  Tensor tensor(type.dtype, evaluate_shape(type.shape, sizes));
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    if (is_float(type.dtype)) {
      tensor.set_float(i, static_cast<double>(random() % 2001) / 1000 - 1);
    } else {
      tensor.set_integer(i, static_cast<int64_t>(random() % 3));
    }
  }
  return tensor;
}

inline std::vector<Tensor> random_inputs(const Program& program) {
  std::mt19937 random(1);
  std::vector<Tensor> inputs;
  for (const Value& parameter : find_function(program, "main")->parameters) {
    inputs.push_back(random_tensor(parameter.type, random));
  }
  return inputs;
}

inline std::vector<double> elements_of(const Tensor& tensor) {
  std::vector<double> values;
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    values.push_back(is_float(tensor.dtype()) ? tensor.get_float(i)
                                              : static_cast<double>(tensor.get_integer(i)));
  }
  return values;
}

inline testing::AssertionResult are_close(const std::vector<Tensor>& actual,
                                          const std::vector<Tensor>& expected,
                                          double tolerance = 1e-4) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the counts differ";
  for (size_t n = 0; n < actual.size(); ++n) {
    if (type_of(actual[n]) != type_of(expected[n]))
      return testing::AssertionFailure() << "result " << n << " has another type";
    const std::vector<double> a = elements_of(actual[n]);
    const std::vector<double> b = elements_of(expected[n]);
    for (size_t i = 0; i < a.size(); ++i) {
      if (a[i] == b[i] || std::abs(a[i] - b[i]) <= tolerance * (1 + std::abs(b[i]))) continue;
      return testing::AssertionFailure()
             << "element " << i << " of result " << n << " is " << a[i] << ", not " << b[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace hone
