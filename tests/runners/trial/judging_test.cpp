#include <fcntl.h>
#include <gmock/gmock.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <random>
#include <set>
#include <thread>

#include "runners/trial/cold_memory.h"
#include "runners/trial/expectation.h"
#include "runners/trial/fenced_tensor.h"
#include "runners/trial/inputs.h"
#include "runners/trial/pairing.h"
#include "runners/trial/reference.h"
#include "runners/trial/sandbox.h"

namespace hone {
namespace {

using testing::Optional;

Tensor tensor_of(DType dtype, const std::vector<double>& values) {
  Tensor tensor(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (is_float(dtype)) {
      tensor.set_float(i, values[i]);
    } else {
      tensor.set_integer(i, static_cast<int64_t>(values[i]));
    }
  }
  return tensor;
}

bool passes(DType dtype, const std::vector<double>& expected, const std::vector<double>& actual) {
  return !Reference(tensor_of(dtype, expected), tolerance_of(dtype))
              .find_mismatch(tensor_of(dtype, actual));
}

TEST(Inputs, FollowTheSeedAndCoverTheRange) {
  const auto drawn = [](DType dtype, uint64_t seed) {
    const Tensor tensor(dtype, {500});
    fill_uniform(tensor, -2, 3, seed);
    std::set<double> values;
    for (int64_t i = 0; i < 500; ++i) values.insert(tensor.get_float(i));
    return values;
  };
  EXPECT_THAT(drawn(DType::i32, 1), testing::ElementsAre(-2, -1, 0, 1, 2, 3));
  EXPECT_EQ(drawn(DType::f32, 1), drawn(DType::f32, 1));
  EXPECT_NE(drawn(DType::f32, 1), drawn(DType::f32, 2));
  EXPECT_NEAR(*drawn(DType::f32, 1).begin(), -1.95, 0.05);
  EXPECT_NEAR(*drawn(DType::f16, 1).rbegin(), 2.95, 0.05);
}

TEST(Reference, AllowsAShareOfTheElementPlusTheRootMeanSquare) {
  // The root mean square is 2.5.
  EXPECT_TRUE(passes(DType::f32, {0, 0, 3, 4}, {0.00024, 0, 3, 4.00064}));
  EXPECT_FALSE(passes(DType::f32, {0, 0, 3, 4}, {0.00026, 0, 3, 4}));
  EXPECT_FALSE(passes(DType::f32, {0, 0, 3, 4}, {0, 0, 3, 4.00066}));
  EXPECT_FALSE(passes(DType::f64, {1, 1}, {1, 1 + 1e-8}));
  EXPECT_TRUE(passes(DType::f16, {1, 1}, {1, 1.002}));
  EXPECT_FALSE(passes(DType::f16, {1, 1}, {1, 1.02}));
  EXPECT_FALSE(passes(DType::i32, {1000000, 5}, {1000001, 5}));
}

TEST(Reference, AnOutlierLoosensNoOtherElement) {
  EXPECT_TRUE(passes(DType::f32, {1, 2, 3, 1e8}, {1, 2, 3, 1e8 + 1000}));
  EXPECT_FALSE(passes(DType::f32, {1, 2, 3, 1e8}, {1.01, 2, 3, 1e8}));
}

/// Sums the pairs of its input.
std::vector<Tensor> sum_pairs(const std::vector<Tensor>& inputs) {
  std::vector<double> sums;
  for (int64_t i = 0; i < inputs[0].element_count(); i += 2)
    sums.push_back(inputs[0].get_float(i) + inputs[0].get_float(i + 1));
  return {tensor_of(DType::f32, sums)};
}

TEST(Expectation, FollowsEachElementsOwnInputs) {
  int runs = 0;
  const Computation exact = [&](const std::vector<Tensor>& inputs) {
    ++runs;
    return sum_pairs(inputs);
  };
  Expectation expectation({tensor_of(DType::f32, {10001, -10000, 0.5, 0.5})}, exact,
                          tolerance_of(DType::f32));
  const auto mismatch = [&](const std::vector<double>& actual) {
    return expectation.find_mismatches({tensor_of(DType::f32, actual)}, exact)[0];
  };
  EXPECT_FALSE(mismatch({1, 1.0001}));
  EXPECT_EQ(runs, 1);
  EXPECT_FALSE(mismatch({1.01, 1}));
  EXPECT_EQ(mismatch({1, 1.01}), "[1] is 1.01 and should be 1");
  EXPECT_EQ(mismatch({5, 1}), "[0] is 5 and should be 1");
  EXPECT_EQ(mismatch({NAN, 1}), "[0] is nan and should be 1");
  EXPECT_EQ(mismatch({1}), "its shape is [1] and should be [2]");
}

TEST(Expectation, ExcusesANearTieAndNoOtherStep) {
  const Computation exact = [](const std::vector<Tensor>& inputs) {
    const Tensor sums = sum_pairs(inputs)[0];
    return std::vector{
        tensor_of(DType::i32, {std::floor(sums.get_float(0)), std::floor(sums.get_float(1))})};
  };
  Expectation expectation({tensor_of(DType::f32, {1.5, 1.5000005, 1.5, 1.6})}, exact,
                          tolerance_of(DType::f32));
  EXPECT_FALSE(expectation.find_mismatches({tensor_of(DType::i32, {2, 3})}, exact)[0]);
  EXPECT_TRUE(expectation.find_mismatches({tensor_of(DType::i32, {1, 3})}, exact)[0]);
  EXPECT_TRUE(expectation.find_mismatches({tensor_of(DType::i32, {3, 2})}, exact)[0]);
}

TEST(Reference, NonFinitePositionsMustMatch) {
  EXPECT_TRUE(passes(DType::f32, {NAN, INFINITY, 1}, {NAN, INFINITY, 1.00001}));
  EXPECT_FALSE(passes(DType::f32, {INFINITY, 1}, {5, 1}));
  EXPECT_FALSE(passes(DType::f32, {INFINITY, 1}, {-INFINITY, 1}));
  EXPECT_FALSE(passes(DType::f32, {NAN, 1}, {0, 1}));
  EXPECT_FALSE(passes(DType::f32, {2, 1}, {NAN, 1}));
  EXPECT_TRUE(Reference(tensor_of(DType::f32, {NAN, INFINITY, 1}), tolerance_of(DType::f32))
                  .is_mostly_non_finite());
  EXPECT_FALSE(Reference(tensor_of(DType::f32, {NAN, 0, 1}), tolerance_of(DType::f32))
                   .is_mostly_non_finite());
}

TEST(Reference, PoisonNeverPassesAndTheMismatchIsLocated) {
  for (const DType dtype : {DType::f32, DType::bf16, DType::i8}) {
    const Reference reference(tensor_of(dtype, {-1, 0}), tolerance_of(dtype));
    const Tensor output = tensor_of(dtype, {-1, 0});
    reference.poison(output);
    EXPECT_THAT(reference.find_mismatch(output), Optional(testing::StartsWith("[0]")));
  }
  const Reference reference(tensor_of(DType::i32, {1, 2, 3, 4, 5, 6}).reshaped({2, 3}),
                            tolerance_of(DType::f32));
  EXPECT_EQ(reference.find_mismatch(tensor_of(DType::i32, {1, 2, 3, 9, 5, 6}).reshaped({2, 3})),
            "[1, 0] is 9 and should be 4");
}

TEST(FencedTensor, NoticesWritesOnEitherSide) {
  for (const int index : {-1, 5}) {
    const FencedTensor fenced(DType::f32, {5});
    float* elements = fenced.tensor().elements<float>().data();
    std::fill_n(elements, 5, 1.0F);
    EXPECT_TRUE(fenced.fences_stand());
    EXPECT_TRUE(std::isnan(elements[index]));
    elements[index] = 0;
    EXPECT_FALSE(fenced.fences_stand());
  }
  const FencedTensor fenced(DType::f32, {16});
  volatile float* elements = fenced.tensor().elements<float>().data();
  EXPECT_DEATH(elements[16] = 0, "");
  fenced.guard_end(false);
  elements[16] = 0;
  fenced.guard_end(true);
  EXPECT_DEATH(elements[16] = 0, "");
  fenced.make_read_only();
  EXPECT_DEATH(elements[0] = 0, "");
}

TEST(ColdMemory, ReusesNoBytesUntilTheCachesHaveTurnedOver) {
  ColdMemory memory({.l2_bytes = 1 << 20, .l3_bytes = 3 << 20});
  const Tensor weights(DType::f32, {1 << 18});
  std::set<const std::byte*> addresses;
  for (int i = 0; i < 30; ++i) addresses.insert(memory.stand_in_for(weights).bytes().data());
  EXPECT_EQ(addresses.size(), 12U);
  const Tensor codes(DType::u32, {1 << 12});
  EXPECT_NE(memory.stand_in_for(codes).bytes().data(), codes.bytes().data());
  const Tensor indices(DType::i64, {1 << 12});
  EXPECT_EQ(memory.stand_in_for(indices).bytes().data(), indices.bytes().data());
}

/// A machine whose speed swings by half, with 2% of jitter and an interruption now and then.
class NoisyMachine {
 public:
  explicit NoisyMachine(unsigned seed) : random_(seed) {}

  Sampler kernel(double seconds) {
    return [this, seconds] {
      ++samples;
      if (random_() % 25 == 0) is_slow_ = !is_slow_;
      const double jitter = std::lognormal_distribution(0.0, 0.02)(random_);
      return seconds * jitter * (is_slow_ ? 1.5 : 1) * (random_() % 20 == 0 ? 3 : 1);
    };
  }

  int samples = 0;

 private:
  std::mt19937 random_;
  bool is_slow_ = false;
};

TEST(Pairing, ScreeningDropsLosersAtOnceAndKeepsWinners) {
  NoisyMachine machine(1);
  for (int i = 0; i < 200; ++i) screen(machine.kernel(3e-4), machine.kernel(1e-4), 2e-4);
  EXPECT_LT(machine.samples, 200 * 3);
  int recognised = 0;
  for (int i = 0; i < 200; ++i) {
    recognised += screen(machine.kernel(0.9e-4), machine.kernel(1e-4), 2e-4).ratio < 0.95 ? 1 : 0;
  }
  EXPECT_GE(recognised, 180);
}

TEST(Pairing, ConfirmingTellsASmallWinFromNoise) {
  NoisyMachine machine(2);
  int false_wins = 0;
  int true_wins = 0;
  for (int i = 0; i < 200; ++i) {
    false_wins += confirm(machine.kernel(1e-3), machine.kernel(1e-3), 2e-3).ratio < 1 ? 1 : 0;
    true_wins += confirm(machine.kernel(0.97e-3), machine.kernel(1e-3), 2e-3).ratio < 1 ? 1 : 0;
  }
  EXPECT_LE(false_wins, 10);
  EXPECT_GE(true_wins, 190);
}

/// Returns a bit for each thing that went otherwise than it should.
int misbehaviour_in_sandbox(const std::string& file) {
  enter_sandbox(64 << 20);
  int threads = 0;
  std::thread([&] { ++threads; }).join();
  return (socket(AF_UNIX, SOCK_STREAM, 0) >= 0 ? 1 : 0) |
         (open(file.c_str(), O_WRONLY) >= 0 ? 2 : 0) | (unlink(file.c_str()) == 0 ? 4 : 0) |
         (kill(getppid(), 0) == 0 ? 8 : 0) | (open(file.c_str(), O_RDONLY) < 0 ? 16 : 0) |
         (threads != 1 ? 32 : 0);
}

TEST(Sandbox, AllowsThreadsAndReadingButNoSocketsWritesOrSignals) {
  std::string file = testing::TempDir() + "hone-sandbox-XXXXXX";
  close(mkstemp(file.data()));
  EXPECT_EXIT(_exit(misbehaviour_in_sandbox(file)), testing::ExitedWithCode(0), "");
  EXPECT_EQ(unlink(file.c_str()), 0);
}

/// Whether the sandbox still gets its filter when only one that leaves speculation alone may load.
bool loads_filter_without_mitigations() {
  scmp_filter_ctx guard = seccomp_init(SCMP_ACT_ALLOW);
  const std::array<scmp_arg_cmp, 2> mitigating{
      {{0, SCMP_CMP_EQ, SECCOMP_SET_MODE_FILTER},
       {1, SCMP_CMP_MASKED_EQ, SECCOMP_FILTER_FLAG_SPEC_ALLOW, 0}}};
  seccomp_rule_add_array(guard, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(seccomp), 2, mitigating.data());
  seccomp_load(guard);
  enter_sandbox(64 << 20);
  return open("/dev/null", O_WRONLY) < 0;
}

TEST(Sandbox, DoesNotSlowTrialsWithMitigationsOfSpeculation) {
  EXPECT_EXIT(_exit(loads_filter_without_mitigations() ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hone
