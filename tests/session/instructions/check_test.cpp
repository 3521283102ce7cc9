#include "session/instructions/check.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>

#include "compiler/emit/llvm/described_target.h"
#include "compiler/frontend/parse_program.h"
#include "session/instructions/findings.h"

namespace hone {
namespace {

class CpuCheck : public testing::Test {
 protected:
  CpuCheck() { setenv("XDG_DATA_HOME", folder.c_str(), 1); }
  ~CpuCheck() override { remove_all(folder); }

  /// With no device at hand.
  Model checked(const std::string& type) {
    Model model = prepare_model(
        parse_program(
            fmt::format("fn main(x: {0}[64, 64], w: {0}[64, 64]) {{ return matmul(x, w) }}", type)),
        target);
    model.warn = [this](const std::string& text) { warnings += text; };
    const auto devices = [this]() -> Fleet* {
      ++requests;
      return nullptr;
    };
    check_instructions(model, devices, {});
    return model;
  }

  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("hone-check-" + std::to_string(getpid()));
  Target target = described_target("x86_64-linux-gnu", "sapphirerapids");
  std::string warnings;
  int requests = 0;
};

TEST_F(CpuCheck, AsksForADeviceOnlyUntilAResultIsRemembered) {
  checked("f32");
  EXPECT_EQ(requests, 0);
  checked("bf16");
  EXPECT_EQ(requests, 1);
  Findings::remember(target, "amx_bf16", "");
  target.threads += 1;
  EXPECT_EQ(checked("bf16").target, target);
  EXPECT_EQ(requests, 1);
}

TEST_F(CpuCheck, AFailedInstructionLosesItsFeature) {
  Findings::remember(target, "amx_bf16", "wrong_result");
  const Target left = checked("bf16").target;
  EXPECT_FALSE(left.has("amx-bf16"));
  EXPECT_TRUE(left.has("amx-int8"));
  EXPECT_THAT(warnings, testing::HasSubstr("amx_bf16 is not used"));
}

}  // namespace
}  // namespace hone
