#include "runners/trial/trial_runner.h"

#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <map>
#include <thread>

#include "compiler/backends/plain.h"
#include "compiler/kernel/text.h"
#include "compiler/module/trial_module.h"
#include "runners/device_target.h"
#include "runtime/base/error.h"

namespace hone {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

/// In these tests a "schedule" names one of several kernels with the same signature.
const std::map<std::string, std::string> bodies = {
    {"right", "y[i < 100] = x[i] + x[i]"},
    {"also right", "y[i < 100] = x[i] * 2.0"},
    {"slow", "y[i < 100] = max(x[i] * 2.0 - sqrt(f32(r)) for r < 100000)"},
    {"wrong", "y[i < 100] = x[i] * 2.01"},
    {"feels an outlier", "y[i < 100] = x[i] * 2.0 + x[99 - i] - x[99 - i] * 0.99999"},
    {"spreads a NaN", "y[i < 100] = x[i] * 2.0 + x[99 - i] * 0.0"},
    {"loses zeros", "y[i < 100] = x[i] * x[i] / x[i] * 2.0"},
    {"not finite", "y[i < 100] = sqrt(x[i] - 5.0)"},
    {"crash", "y[i < 100] = x[i + 1000]"},
    {"far crash", "y[i < 100] = x[i + 1000000000]"},
    {"hang", "y[i < 100] = max(x[i] * 2.0 - sqrt(f32(r)) for r < 1000000000000)"},
    {"greedy",
     "t[r < 50000000] = x[r % 100] * 2.0\ny[i < 100] = max(t[r * 100 + i] for r < 500000)"},
    {"staged", "t[r < 100] = x[r] * 2.0\ny[i < 100] = max(t[i + r] for r < 1)"},
    {"stale", "t[r < 99] = x[r] * 2.0\ny[i < 100] = max(t[i + r] for r < 1)"},
    {"overrun", "y[i < 100] = x[i] * 2.0 then replace(x[r] at [r + 100] for r < 1)"},
};

std::string build(const TrialTask& task, const std::string& schedule) {
  if (schedule == "illegal") throw IllegalSchedule("no such loop");
  HONE_CHECK(schedule != "bug");
  const Kernel kernel =
      parse_kernel("kernel k(x: f32[100]) -> (y: f32[100]) {\n" + bodies.at(schedule) + "\n}");
  return build_trial_module(kernel, plain_schedule(kernel, task.target), task.target);
}

TrialBatch batch_of(const std::vector<std::string>& candidates) {
  TrialBatch batch{
      .task = {.target = host_target(),
               .inputs = {{.name = "x", .dtype = DType::f32, .shape = {100}, .low = -1, .high = 1}},
               .outputs = {{.name = "y", .dtype = DType::f32, .shape = {100}}}},
      .plain = {"right"},
      .incumbent = {"right"}};
  for (const std::string& candidate : candidates) batch.candidates.push_back({candidate});
  return batch;
}

std::vector<Failure> failures_of(const BatchResult& result) {
  std::vector<Failure> failures;
  for (const Measurement& measurement : result.measurements)
    failures.push_back(measurement.failure);
  return failures;
}

TEST(TrialRunner, ChainsRatiosThroughTheIncumbent) {
  TrialRunner runner(build);
  TrialBatch batch = batch_of({"right", "slow"});
  batch.incumbent_ratio = 0.5;
  const BatchResult first = runner.run(batch);
  ASSERT_THAT(failures_of(first), ElementsAre(Failure::none, Failure::none));
  EXPECT_EQ(first.measurements[0].ratio, 0.5);
  EXPECT_TRUE(first.measurements[0].confirmed);
  EXPECT_GT(first.measurements[1].ratio, 1);
  EXPECT_FALSE(first.measurements[1].confirmed);

  batch = batch_of({"right"});
  batch.incumbent = {"slow"};
  batch.confirm = true;
  const Measurement confirmed = runner.run(batch).measurements.at(0);
  EXPECT_LT(confirmed.ratio, 0.5);
  EXPECT_TRUE(confirmed.confirmed);
  EXPECT_GE(confirmed.samples.size(), 6U);
}

TEST(TrialRunner, EachFaultCostsOneTrial) {
  TrialRunner runner(build);
  const BatchResult result = runner.run(batch_of(
      {"wrong", "also right", "crash", "overrun", "not finite", "illegal", "bug", "also right"}));
  ASSERT_THAT(failures_of(result),
              ElementsAre(Failure::wrong_result, Failure::none, Failure::crash,
                          Failure::wrong_result, Failure::wrong_result, Failure::build_error,
                          Failure::compiler_bug, Failure::none));
  EXPECT_THAT(result.measurements[0].detail, HasSubstr("should be"));
  EXPECT_THAT(result.measurements[2].detail, HasSubstr("Segmentation fault"));
  EXPECT_THAT(result.measurements[3].detail, HasSubstr("wrote outside y"));
  EXPECT_THAT(result.measurements[5].detail, HasSubstr("no such loop"));
}

TEST(TrialRunner, AllowsForWeightsThatCancel) {
  const auto build_product = [](const TrialTask& task, const std::string& formula) {
    const Kernel kernel = parse_kernel(
        "kernel k(x: f32[100], w: f32[100]) -> (y: f32[100]) {\ny[i < 100] = " + formula + "\n}");
    return build_trial_module(kernel, plain_schedule(kernel, task.target), task.target);
  };
  TrialBatch batch = batch_of({"x[i] * w[i] - x[i] * w[99 - i] * 0.99999", "x[i] * w[i]"});
  batch.plain = batch.incumbent = {"x[i] * (w[i] - w[99 - i] * 0.99999)"};
  TrialTensor& weights = batch.task.inputs.emplace_back(batch.task.inputs[0]);
  weights.name = "w";
  weights.low = weights.high = 0.3;
  weights.is_constant = true;
  EXPECT_THAT(failures_of(TrialRunner(build_product).run(batch)),
              ElementsAre(Failure::none, Failure::wrong_result));
}

TEST(TrialRunner, FindsFaultsThatUniformInputsHide) {
  const BatchResult result =
      TrialRunner(build).run(batch_of({"feels an outlier", "spreads a NaN", "loses zeros"}));
  ASSERT_THAT(failures_of(result), testing::Each(Failure::wrong_result));
  EXPECT_THAT(result.measurements.at(0).detail, HasSubstr("on inputs with outliers"));
  EXPECT_THAT(result.measurements.at(1).detail, HasSubstr("on inputs with NaNs"));
  EXPECT_THAT(result.measurements.at(2).detail, HasSubstr("on inputs with"));
}

TEST(TrialRunner, WhatAnotherTrialLeftInScratchHidesNoFault) {
  TrialBatch batch = batch_of({"staged", "stale"});
  EXPECT_THAT(failures_of(TrialRunner(build).run(batch)),
              ElementsAre(Failure::none, Failure::wrong_result));
  batch.task.target = choose_target("opencl");
  batch.batch_limit = 100s;
  EXPECT_THAT(failures_of(TrialRunner(build, 1 << 30, Sandbox::for_driver).run(batch)),
              ElementsAre(Failure::none, Failure::wrong_result));
}

TEST(TrialRunner, ATrialThatOutgrowsTheMemoryIsNoCrash) {
  TrialRunner runner(build, 32 << 20);
  EXPECT_THAT(failures_of(runner.run(batch_of({"greedy", "also right"}))),
              ElementsAre(Failure::out_of_memory, Failure::none));
}

TEST(TrialRunner, AHangCostsOneTrial) {
  TrialRunner runner(build);
  TrialBatch batch = batch_of({"hang", "also right"});
  batch.call_limit = 1s;
  EXPECT_THAT(failures_of(runner.run(batch)), ElementsAre(Failure::timeout, Failure::none));
}

TEST(TrialRunner, OnAGpuTooAFaultOrAHangCostsOneTrial) {
  TrialBatch batch = batch_of({"wrong", "far crash", "overrun", "hang", "also right"});
  batch.task.target = choose_target("opencl");
  batch.call_limit = 1s;
  batch.batch_limit = 100s;
  TrialRunner runner(build, 1 << 30, Sandbox::for_driver);
  EXPECT_THAT(failures_of(runner.run(batch)),
              ElementsAre(Failure::wrong_result, Failure::crash, Failure::wrong_result,
                          Failure::timeout, Failure::none));
}

TEST(TrialRunner, StopsInTheMiddleOfACallAndGoesOnLater) {
  TrialRunner runner(build);
  TrialBatch batch = batch_of({"hang", "also right"});
  batch.call_limit = 1h;
  std::stop_source stop;
  const std::jthread stopper([&] {
    std::this_thread::sleep_for(500ms);
    stop.request_stop();
  });
  EXPECT_THAT(failures_of(runner.run(batch, stop.get_token())),
              ElementsAre(Failure::interrupted, Failure::interrupted));
  EXPECT_THAT(failures_of(runner.run(batch_of({"also right"}))), ElementsAre(Failure::none));
}

std::vector<pid_t> children_of(pid_t parent) {
  std::ifstream list(fmt::format("/proc/{0}/task/{0}/children", parent));
  return {std::istream_iterator<pid_t>(list), {}};
}

TEST(TrialRunner, AKillFromOutsideIsNotHeldAgainstTheSchedule) {
  TrialRunner runner(build);
  TrialBatch batch = batch_of({"hang"});
  runner.run(batch_of({"also right"}));
  batch.call_limit = 1min;
  const std::jthread killer([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(1s);
      for (const pid_t server : children_of(getpid())) {
        for (const pid_t worker : children_of(server)) kill(worker, SIGKILL);
      }
    }
  });
  const Measurement killed = runner.run(batch).measurements.at(0);
  EXPECT_FALSE(is_verdict(killed.failure));
  EXPECT_THAT(killed.detail, HasSubstr("killed from outside"));
}

TEST(TrialRunner, JudgesNothingWithoutASoundReferenceAndIncumbent) {
  TrialRunner runner(build);
  TrialBatch batch = batch_of({"not finite"});
  batch.plain = {"not finite"};
  BatchResult result = runner.run(batch);
  EXPECT_THAT(result.problem, HasSubstr("mostly not finite"));
  EXPECT_FALSE(result.incumbent_failed);
  EXPECT_TRUE(result.measurements.empty());

  batch = batch_of({"right"});
  batch.incumbent = {"wrong"};
  result = runner.run(batch);
  EXPECT_TRUE(result.incumbent_failed);
  EXPECT_TRUE(result.measurements.empty());
}

TEST(TrialRunner, NeedsNoBuilderForModulesThatAreSent) {
  TrialRunner runner;
  TrialBatch batch = batch_of({"also right", "wrong", "right"});
  for (TrialCode* code :
       {&batch.plain, &batch.incumbent, &batch.candidates[0], &batch.candidates[1]}) {
    code->module = build(batch.task, code->schedule);
  }
  EXPECT_THAT(failures_of(runner.run(batch)),
              ElementsAre(Failure::none, Failure::wrong_result, Failure::build_error));
}

}  // namespace
}  // namespace hone
