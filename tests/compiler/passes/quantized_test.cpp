#include "compiler/passes/quantized.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/graph/interpret.h"
#include "compiler/graph/text.h"
#include "compiler/graph/verify.h"
#include "compiler/graph/walk.h"
#include "compiler/kernel/canonical.h"
#include "compiler/kernel/sizes.h"
#include "compiler/kernel/text.h"
#include "compiler/ops/composite.h"
#include "compiler/ops/contraction.h"
#include "compiler/ops/formulas.h"
#include "compiler/ops/pooling.h"
#include "compiler/ops/quantization.h"
#include "compiler/passes/access.h"
#include "compiler/passes/optimize.h"

namespace hone {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

struct Case {
  const char* name;
  const char* triple;
  DType activations;
  DType weights;
  bool per_channel;
  bool symmetric;
};

void PrintTo(const Case& given, std::ostream* out) { *out << given.name; }

struct Codes {
  Value values;
  Value scale;
  Value zero_point;
};

/// Builds a graph as a QDQ file has it, and optimises it.
class Quantized : public testing::TestWithParam<Case> {
 protected:
  Tensor random(DType dtype, std::vector<int64_t> shape, double low, double high) {
    const Tensor tensor(dtype, std::move(shape));
    for (int64_t i = 0; i < tensor.element_count(); ++i) {
      const double value = low + (high - low) * static_cast<double>(random_() % 10000) / 10000;
      is_float(dtype) ? tensor.set_float(i, value) : tensor.set_integer(i, std::lround(value));
    }
    return tensor;
  }

  Value parameter(const Tensor& tensor) {
    inputs_.push_back(tensor);
    return parameters_.emplace_back(Value{names_.fresh("x"), type_of(tensor)});
  }

  Value input(std::vector<int64_t> shape) {
    return parameter(random(DType::f32, std::move(shape), -2, 3));
  }

  /// A code of `dtype`, counted from its lowest.
  static double code(DType dtype, double level) { return dtype == DType::u8 ? level : level - 128; }

  Codes quantize(const Value& x, double scale, double zero_point) {
    const DType dtype = GetParam().activations;
    const double zero = code(dtype, zero_point);
    Codes codes{x, graph_.constant(random(DType::f32, {}, scale, scale)),
                graph_.constant(random(dtype, {}, zero, zero))};
    const ops::Quantization parameters{codes.scale.type, codes.zero_point.type};
    codes.values = graph_.call(ops::quantize(x.type, parameters, dtype, DType::f32),
                               {x, codes.scale, codes.zero_point});
    return codes;
  }

  Value dequantize(const Codes& codes, int64_t axis = 0) {
    const ops::Quantization parameters{codes.scale.type, codes.zero_point.type, axis};
    return graph_.call(ops::dequantize(codes.values.type, parameters, DType::f32),
                       {codes.values, codes.scale, codes.zero_point});
  }

  Value round_trip(const Value& x, double scale, double zero_point) {
    step_ = scale;
    return dequantize(quantize(x, scale, zero_point));
  }

  Value weights(const std::vector<int64_t>& shape, int64_t axis, bool per_channel) {
    const DType dtype = GetParam().weights;
    const auto channels = per_channel ? std::vector{shape[axis]} : std::vector<int64_t>();
    const double spread = GetParam().symmetric ? 0 : 40;
    const double middle = code(dtype, 128);
    return dequantize({graph_.constant(random(dtype, shape, middle - 128, middle + 127)),
                       graph_.constant(random(DType::f32, channels, 0.001, 0.003)),
                       graph_.constant(random(dtype, channels, middle - spread, middle + spread))},
                      axis);
  }

  Value convolve(const Value& x, int64_t channels, int64_t size, int64_t groups = 1) {
    const int64_t in = x.type.shape[1]->integer / groups;
    const Value filter = weights({channels, in, size, size}, 0, GetParam().per_channel);
    const Value bias = graph_.constant(random(DType::f32, {channels}, -1, 1));
    const ops::Window window = ops::make_window({size, size}, {}, {}, std::vector(4, size / 2));
    return ops::convolve(graph_, {x, filter, bias}, {window, groups});
  }

  Value multiply(const Value& a, const Value& b) {
    return graph_.call(ops::matmul(a.type, b.type), {a, b});
  }

  Value relu(const Value& x) {
    return ops::apply(graph_, "relu", {x}, [](const ops::Index& e) { return ops::relu(e[0]); });
  }

  /// The optimised kernels, once they have been seen to give nearly all the same codes.
  std::vector<Kernel> optimized(const std::function<Value()>& build) {
    const Block body = graph_.block([&] { return std::vector{build()}; });
    const Program before{{{"main", parameters_, body, {"y"}}}};
    const Program after = optimize(before, {.triple = GetParam().triple});
    verify(after);
    const Tensor expected = interpret(before, inputs_).at(0);
    const Tensor actual = interpret(after, inputs_).at(0);
    std::set<double> distinct;
    int64_t changed = 0;
    double worst = 0;
    for (int64_t i = 0; i < expected.element_count(); ++i) {
      const double steps = std::abs(actual.get_float(i) - expected.get_float(i)) / step_;
      changed += steps < 0.01 ? 0 : 1;
      worst = std::max(worst, steps);
      distinct.insert(expected.get_float(i));
    }
    EXPECT_GT(distinct.size(), 5) << "the results saturate";
    EXPECT_TRUE(worst < 1.01 && changed * 100 <= expected.element_count())
        << changed << " differ, by up to " << worst << " steps\n"
        << to_text(after, Constants::abbreviated);

    std::vector<Kernel> kernels;
    for_each_node(after.functions[0].body, [&](const Node& node) {
      const auto* call = std::get_if<KernelCall>(&node.operation);
      if (call != nullptr) kernels.push_back(call->kernel);
    });
    return kernels;
  }

  static DType native() {
    return Target{.triple = GetParam().triple}.is_x86() ? DType::u8 : DType::i8;
  }

  /// Matches what `products_of` gives for the target's dot product.
  static auto dot() { return std::pair(native(), DType::i8); }

  NameSupply names_;
  ops::Emitter graph_{[this](const std::string& hint) { return names_.fresh(hint); }};

 private:
  std::mt19937 random_{1};
  std::vector<Value> parameters_;
  std::vector<Tensor> inputs_;
  double step_ = 0.01;
};

/// The operands' types, for each integer contraction.
std::vector<std::pair<DType, DType>> products_of(const std::vector<Kernel>& kernels) {
  std::vector<std::pair<DType, DType>> products;
  for (const Kernel& kernel : kernels) {
    for (const Stage& stage : kernel.stages) {
      if (!is_integer_contraction(stage)) continue;
      products.emplace_back(stage.value[0][0]->dtype, stage.value[1][0]->dtype);
    }
  }
  return products;
}

TensorType result_of(const Kernel& kernel) { return kernel.type_of(kernel.outputs[0]); }

TEST_P(Quantized, AResidualBlockPassesOnlyCodesWithChannelsLast) {
  const std::vector<Kernel> kernels = optimized([&] {
    const Value x =
        round_trip(convolve(round_trip(input({1, 3, 6, 5}), 0.021, 101), 8, 3), 0.03, 99);
    const Value skip = round_trip(convolve(x, 12, 1), 0.027, 131);
    const Value inner = round_trip(relu(convolve(x, 4, 3)), 0.019, 0);
    const Value outer = round_trip(convolve(inner, 12, 1), 0.023, 120);
    const Value sum = round_trip(relu(ops::apply(graph_, Op::add, outer, skip)), 0.017, 0);
    return round_trip(convolve(sum, 7, 1), 0.029, 127);
  });
  ASSERT_THAT(kernels, SizeIs(5));
  EXPECT_THAT(products_of(kernels), testing::AllOf(SizeIs(5), Each(dot())));
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(result_of(kernels[i]).dtype, native());
    EXPECT_EQ(result_of(kernels[i]).shape[1], 6);
    EXPECT_THAT(to_text(kernels[i].stages.back()), Not(HasSubstr("/")));
    if (GetParam().symmetric) {
      EXPECT_THAT(combining_stages(kernels[i]), SizeIs(1));
    }
  }
  EXPECT_THAT(to_text(kernels[2].stages.back()), Not(HasSubstr("max")));
}

TEST_P(Quantized, KeepsAClampThatSaturationDoesNotCover) {
  const std::vector<Kernel> kernels = optimized([&] {
    const Value x = round_trip(input({2, 4, 3, 3}), 0.021, 101);
    return round_trip(relu(convolve(x, 6, 3)), 0.011, 77);
  });
  EXPECT_THAT(to_text(kernels.back().stages.back()), HasSubstr("max"));
}

TEST_P(Quantized, GroupedAndDepthwiseConvolutions) {
  const std::vector<Kernel> kernels = optimized([&] {
    const Value x = round_trip(input({1, 8, 5, 4}), 0.021, 101);
    const Value grouped = round_trip(convolve(x, 6, 3, 2), 0.031, 133);
    return round_trip(convolve(grouped, 6, 3, 6), 0.013, 115);
  });
  EXPECT_THAT(products_of(kernels), ElementsAre(dot(), dot()));
}

TEST_P(Quantized, PoolsAndReshapesCodesWithoutRoundingAgain) {
  const std::vector<Kernel> kernels = optimized([&] {
    const Value x =
        round_trip(convolve(round_trip(input({4, 3, 5, 5}), 0.021, 101), 4, 1), 0.01, 200);
    const ops::Pool pool{ops::make_window({3, 3}, {2, 2}, {}, {1, 1, 1, 1})};
    const Value pooled = round_trip(graph_.call(ops::max_pool(x.type, pool), {x}), 0.01, 200);
    const Value rows = round_trip(graph_.reshape(pooled, {4, 36}), 0.01, 200);
    return round_trip(multiply(rows, weights({36, 9}, 1, GetParam().per_channel)), 0.019, 125);
  });
  ASSERT_THAT(kernels, SizeIs(3));
  for (const Stage& stage : kernels[1].stages) EXPECT_EQ(stage.value->dtype, native());
  EXPECT_THAT(to_text(kernels[1]), Not(HasSubstr("round")));
  EXPECT_THAT(products_of(kernels), ElementsAre(dot(), dot()));
}

TEST_P(Quantized, MultipliesTwoActivations) {
  const std::vector<Kernel> kernels = optimized([&] {
    const Value a = round_trip(input({2, 5, 7}), 0.021, 101);
    return multiply(a, round_trip(input({2, 7, 3}), 0.023, 90));
  });
  EXPECT_THAT(products_of(kernels), ElementsAre(dot()));
}

TEST_P(Quantized, AParameterKeepsItsTypeAndMayBringItsOwnZeroPoint) {
  const std::vector<Kernel> kernels = optimized([&] {
    const DType dtype = GetParam().activations;
    const Codes x{parameter(random(dtype, {1, 4, 4, 3}, code(dtype, 0), code(dtype, 255))),
                  parameter(random(DType::f32, {}, 0.01, 0.02)),
                  parameter(random(dtype, {}, code(dtype, 140), code(dtype, 200)))};
    return convolve(dequantize(x), 5, 3);
  });
  EXPECT_THAT(products_of(kernels), ElementsAre(dot()));
}

TEST_P(Quantized, LayersOfOneShapeAreOneKernel) {
  const std::vector<Kernel> kernels = optimized([&] {
    Value x = round_trip(input({1, 4, 3, 3}), 0.021, 101);
    for (const double scale : {0.011, 0.012, 0.013, 0.014}) {
      x = round_trip(convolve(x, 4, 1), scale, 101);
    }
    return x;
  });
  ASSERT_THAT(kernels, SizeIs(4));
  // A zero point for all of a layer's weights is a literal.
  if (!GetParam().symmetric && !GetParam().per_channel) return;
  EXPECT_EQ(to_text(canonicalize(kernels[1]).kernel), to_text(canonicalize(kernels[2]).kernel));
}

TEST_P(Quantized, LeavesScalesAlongTheSumInFloats) {
  const std::vector<Kernel> kernels = optimized(
      [&] { return multiply(round_trip(input({3, 8}), 0.021, 101), weights({8, 5}, 0, true)); });
  EXPECT_THAT(products_of(kernels), IsEmpty());
}

TEST_P(Quantized, LeavesASumThatWouldOverflowInFloats) {
  const std::vector<Kernel> kernels = optimized([&] {
    const Value a = round_trip(parameter(random(DType::f32, {2, 40000}, 0.25, 0.255)), 0.001, 0);
    return multiply(a,
                    round_trip(parameter(random(DType::f32, {40000, 3}, 0.25, 0.255)), 0.001, 0));
  });
  EXPECT_THAT(products_of(kernels), IsEmpty());
}

constexpr const char* x86 = "x86_64-linux-gnu";
constexpr const char* arm = "aarch64-linux-gnu";

INSTANTIATE_TEST_SUITE_P(
    Types, Quantized,
    testing::Values(Case{"x86_signed", x86, DType::i8, DType::i8, false, true},
                    Case{"x86_unsigned_per_channel", x86, DType::u8, DType::i8, true, true},
                    Case{"x86_asymmetric_weights", x86, DType::i8, DType::u8, true, false},
                    Case{"arm_signed_asymmetric", arm, DType::i8, DType::i8, false, false},
                    Case{"arm_unsigned", arm, DType::u8, DType::u8, true, true}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace hone
