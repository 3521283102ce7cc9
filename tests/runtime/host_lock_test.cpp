#include "runtime/base/host_lock.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <optional>
#include <thread>

namespace hone {
namespace {

using namespace std::chrono_literals;
using Purpose = HostLock::Purpose;

class HostLockTest : public testing::Test {
 protected:
  void SetUp() override { setenv("HONE_LOCK_FILE", path_.c_str(), 1); }
  void TearDown() override {
    unsetenv("HONE_LOCK_FILE");
    std::filesystem::remove(path_);
  }

 private:
  std::string path_ = testing::TempDir() + "hone-lock-" + std::to_string(getpid());
};

TEST_F(HostLockTest, WorkOverlapsWorkButNotTiming) {
  std::optional<HostLock> first(std::in_place, Purpose::work);
  std::optional<HostLock> second(std::in_place, Purpose::work);
  std::atomic<bool> timed = false;
  std::thread timer([&] {
    const HostLock lock(Purpose::timing);
    timed = true;
  });
  first.reset();
  std::this_thread::sleep_for(50ms);
  EXPECT_FALSE(timed);
  second.reset();
  timer.join();
  EXPECT_TRUE(timed);
}

TEST_F(HostLockTest, WaitsUntilStoppedOrTheHolderDies) {
  const pid_t holder = fork();
  if (holder == 0) {
    const HostLock lock(Purpose::timing);
    raise(SIGSTOP);
    _exit(0);
  }
  waitpid(holder, nullptr, WUNTRACED);

  std::atomic<int> passed = 0;
  const auto wait = [&](const std::stop_token& stop) {
    const HostLock lock(Purpose::work, stop);
    ++passed;
  };
  std::jthread impatient(wait);
  std::jthread patient(wait);
  std::this_thread::sleep_for(50ms);
  EXPECT_EQ(passed, 0);
  impatient.request_stop();
  impatient.join();
  EXPECT_EQ(passed, 1);
  kill(holder, SIGKILL);
  waitpid(holder, nullptr, 0);
  patient.join();
  EXPECT_EQ(passed, 2);
}

}  // namespace
}  // namespace hone
