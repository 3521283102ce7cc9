// Uses only the public headers and the shared libraries, as a user's program does.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <hone/runtime.hpp>
#include <hone/tuning.hpp>
#include <thread>

namespace {

using hone::runtime::Executor;
using hone::runtime::Module;
using hone::runtime::view;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
namespace fs = std::filesystem;
namespace tuning = hone::tuning;

#define EXPECT_INVALID(statement, text) \
  EXPECT_THAT([&] { statement; }, ThrowsMessage<std::invalid_argument>(HasSubstr(text)))

constexpr const char* program = R"(
kernel pick(x: f32[m, 3], rows: i64[n]) -> (y: f32[n, 3], positive: bool[n]) {
  y[i < n, j < 3] = 2 * x[rows[i], j]
  positive[i < n] = y[i, 0] > 0
}
fn main(`x/"é"`: f32[batch, 3], rows: i64[2]) -> (f32[2, 3], bool[2]) { return pick(`x/"é"`, rows) }
)";

class LibrariesTest : public testing::Test {
 protected:
  LibrariesTest() {
    std::string pattern = fs::temp_directory_path() / "hone tést XXXXXX";
    folder = mkdtemp(pattern.data());
    model = folder / "pick.hone";
    options = {.db = folder / "tuning.db", .dims = {{"batch", {2}}}};
    std::ofstream(model) << program;
  }
  ~LibrariesTest() override { fs::remove_all(folder); }

  Module compile() {
    tuning::compile(model, {folder / "pick.hmod"}, options);
    return Module::load(folder / "pick.hmod");
  }

  fs::path folder;
  fs::path model;
  tuning::Options options;
  std::vector<float> x{1, 2, 3, -4, 5, 6};
  std::vector<int64_t> rows{1, 0};
  const std::vector<int64_t> matrix{2, 3};
  const std::vector<int64_t> pair{2};
  std::vector<DLTensor> inputs{view(x.data(), matrix), view(rows.data(), pair)};
  std::array<float, 6> y{};
  std::array<bool, 2> positive{};
  std::vector<DLTensor> outputs{view(y.data(), matrix), view(positive.data(), pair)};
};

TEST_F(LibrariesTest, DescribesInputsAndOutputs) {
  const Module module = compile();
  const hone_function& main = module.function();
  ASSERT_EQ(main.input_count, 2);
  ASSERT_EQ(main.output_count, 2);
  const hone_tensor_info& first = *main.inputs[0];
  EXPECT_STREQ(first.name, "x/\"é\"");
  EXPECT_STREQ(first.type, "f32[batch, 3]");
  EXPECT_THAT(std::vector(first.shape, first.shape + first.ndim), ElementsAre(-1, 3));
  EXPECT_STREQ(first.dimensions[0], "batch");
  EXPECT_STREQ(first.dimensions[1], "");
  EXPECT_EQ(main.inputs[1]->dtype.code, kDLInt);
  EXPECT_EQ(main.inputs[1]->dtype.bits, 64);
  EXPECT_INVALID(module.function("other"), "no function \"other\"");
}

TEST_F(LibrariesTest, ResultsOutliveTheModuleAndTheExecutor) {
  const auto results = Executor(2).run(compile().function(), inputs);
  const DLTensor& first = results.at(0)->dl_tensor;
  const auto* elements = static_cast<const float*>(first.data);
  EXPECT_THAT(std::vector(first.shape, first.shape + first.ndim), ElementsAre(2, 3));
  EXPECT_THAT(std::vector(elements, elements + 6), ElementsAre(-8, 10, 12, 2, 4, 6));
}

TEST_F(LibrariesTest, GivesEveryTensorItsStrides) {
  std::ofstream(model) << R"(fn main(x: f32[batch, 3]) {
    debug("look", x)
    return (broadcast_to(x, shape=[4, batch, 3]), sum(x))
  })";
  std::vector<int64_t> seen;
  const auto look = [](void* context, hone_host_call* call) {
    const int64_t* strides = call->arguments[0].strides;
    if (strides != nullptr)
      static_cast<std::vector<int64_t>*>(context)->assign(strides, strides + 2);
    return HONE_OK;
  };
  Executor executor(1);
  hone_executor_register(executor.get(), "look", look, &seen);
  const auto results = executor.run(compile().function(), {inputs[0]});
  EXPECT_THAT(seen, ElementsAre(3, 1));
  for (const auto& result : results) ASSERT_NE(result->dl_tensor.strides, nullptr);
  const int64_t* strides = results[0]->dl_tensor.strides;
  EXPECT_THAT(std::vector(strides, strides + 3), ElementsAre(6, 3, 1));
}

TEST_F(LibrariesTest, HonoursOffsetsAndDenseStridesOfAModuleFromBytes) {
  compile();
  std::stringstream bytes;
  bytes << std::ifstream(folder / "pick.hmod").rdbuf();
  const Module module = Module::from_bytes(bytes.str());
  std::array<int64_t, 2> one_row{1, 3};
  std::array<int64_t, 2> strides{99, 1};
  inputs[0].shape = one_row.data();
  inputs[0].strides = strides.data();
  inputs[0].byte_offset = 3 * sizeof(float);
  rows[0] = 0;
  Executor(1).run_into(module.function(), inputs, outputs);
  EXPECT_THAT(y, ElementsAre(-8, 10, 12, -8, 10, 12));
}

TEST_F(LibrariesTest, ThreadsShareAModule) {
  const Module module = compile();
  std::vector<std::jthread> callers;
  for (const float own : {1.0F, 2.0F, 3.0F, 4.0F}) {
    callers.emplace_back([&, own] {
      Executor executor(2);
      const std::vector<float> mine(6, own);
      for (int i = 0; i < 200; ++i) {
        const auto results =
            executor.run(module.function(), {view(mine.data(), matrix), inputs[1]});
        ASSERT_EQ(static_cast<const float*>(results[0]->dl_tensor.data)[5], 2 * own);
      }
    });
  }
}

TEST_F(LibrariesTest, RefusesTensorsThatItCannotUseAndGoesOn) {
  const Module module = compile();
  const hone_function& main = module.function();
  Executor executor(1);
  const auto run_with = [&](const auto& change) {
    DLTensor changed = inputs[0];
    change(changed);
    executor.run(main, {changed, inputs[1]});
  };
  std::array<int64_t, 2> by_columns{1, 2};
  EXPECT_INVALID(run_with([&](DLTensor& t) { t.strides = by_columns.data(); }), "row-major");
  EXPECT_INVALID(run_with([](DLTensor& t) { t.byte_offset = 1; }), "not aligned");
  EXPECT_INVALID(run_with([](DLTensor& t) { t.data = nullptr; }), "no data");
  EXPECT_INVALID(run_with([](DLTensor& t) { t.device.device_type = kDLCUDA; }), "host memory");
  EXPECT_INVALID(run_with([](DLTensor& t) { t.dtype.lanes = 4; }), "4 lanes");
  EXPECT_INVALID(run_with([](DLTensor& t) { t.dtype.code = kDLInt; }), "must be f32[batch, 3]");
  EXPECT_INVALID(executor.run(main, {inputs[0]}), "2 inputs, not 1");
  EXPECT_INVALID(executor.run_into(main, inputs, {inputs[0], outputs[1]}), "overlaps");
  rows[0] = 2;
  EXPECT_INVALID(executor.run(main, inputs), "out of range");
  rows[0] = 1;
  executor.run_into(main, inputs, outputs);
  EXPECT_THAT(positive, ElementsAre(false, true));
}

TEST_F(LibrariesTest, AModuleCallsTheProgramsFunctions) {
  std::ofstream(model) << R"(fn main(x: f32[batch, 3]) -> f32[2, 3] {
    same: f32[2, 3] = host("echo", x)
    filled: f32[2, 3] = host_fill("fill", same)
    return same + filled
  })";
  const Module module = compile();
  Executor executor(1);
  const auto echo = [](void*, hone_host_call* call) {
    return hone_host_return(call, call->arguments);
  };
  const auto fill = [](void* value, hone_host_call* call) {
    if (value == nullptr) return HONE_FAILED;
    std::fill_n(static_cast<float*>(call->results[0].data), 6, *static_cast<float*>(value));
    return HONE_OK;
  };
  float ten = 10;
  hone_executor_register(executor.get(), "echo", echo, nullptr);
  hone_executor_register(executor.get(), "fill", fill, nullptr);
  EXPECT_THROW(executor.run(module.function(), {inputs[0]}), std::runtime_error);
  hone_executor_register(executor.get(), "fill", fill, &ten);
  executor.run_into(module.function(), {inputs[0]}, {outputs[0]});
  EXPECT_THAT(y, ElementsAre(11, 12, 13, 6, 15, 16));
}

TEST_F(LibrariesTest, TheCFunctionsGiveAStatusAndACause) {
  hone_module* module = nullptr;
  EXPECT_EQ(hone_module_load(model.c_str(), &module), HONE_BAD_INPUT);
  EXPECT_THAT(hone_last_error(), HasSubstr("pick.hone"));
  std::jthread([] { EXPECT_STREQ(hone_last_error(), ""); }).join();
  EXPECT_EQ(hone_module_load(nullptr, &module), HONE_BAD_INPUT);
  EXPECT_EQ(hone_run(nullptr, nullptr, nullptr, 0, nullptr, 0), HONE_BAD_INPUT);
  EXPECT_INVALID(Executor(0), "threads");
}

TEST_F(LibrariesTest, TunesOnSeveralThreadsWithoutForkingTheProgram) {
  static std::atomic<int> forks = 0;
  pthread_atfork([] { ++forks; }, nullptr, nullptr);
  EXPECT_THROW(tuning::compile(model, {folder / "m.hmod", true}, options), std::runtime_error);
  EXPECT_FALSE(fs::exists(folder / "m.hmod"));
  const auto tune = [&] {
    EXPECT_FALSE(tuning::tune(model, {.trials = 2}, options).tasks.empty());
  };
  {
    const std::jthread other(tune);
    tune();
  }
  EXPECT_EQ(forks, 0);
  const std::vector<tuning::Task> tasks = tuning::tasks(options);
  ASSERT_FALSE(tasks.empty());
  EXPECT_GT(tasks[0].best.value().ms, 0);
  EXPECT_EQ(tuning::compile(model, {folder / "m.hmod", true}, options).kernels.at(0).schedule,
            "tuned");
}

TEST_F(LibrariesTest, LeavesTheProgramsSignalHandlersAlone) {
  void (*const handler)(int) = [](int) {};
  for (const int number : {SIGUSR1, SIGTERM}) {
    std::signal(number, handler);
    compile();
    EXPECT_EQ(std::signal(number, SIG_DFL), handler) << number;
  }
}

TEST_F(LibrariesTest, AStoppedCompileWritesNothing) {
  std::stop_source source;
  source.request_stop();
  options.stop = source.get_token();
  EXPECT_THAT([&] { compile(); }, ThrowsMessage<std::runtime_error>(HasSubstr("interrupted")));
  EXPECT_FALSE(fs::exists(folder / "pick.hmod"));
  EXPECT_TRUE(tuning::tune(model, {}, options).interrupted);
}

}  // namespace
