#include "session/problems/source/run_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>
#include <thread>

#include "runners/trial/trial_runner.h"
#include "runtime/base/file.h"

namespace hone::source {
namespace {

constexpr size_t most_output_bytes = 4000;

/// In a group of its own, so that Ctrl-C cannot pass for its failure.
pid_t start(std::vector<std::string>& words, const std::filesystem::path& folder, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addchdir_np(&files, folder.c_str());
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&files, output, stream);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0)
    throw InputError("cannot run {}: {}", words[0], std::generic_category().message(error));
  return child;
}

}  // namespace

ProgramResult run_program(std::vector<std::string> words, const std::filesystem::path& folder,
                          std::chrono::seconds limit, const std::stop_token& stop) {
  const Descriptor output(memfd_create("hone-output", MFD_CLOEXEC));
  const pid_t child = start(words, folder, output.number());
  const auto deadline = std::chrono::steady_clock::now() + limit;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (!stop.stop_requested() && std::chrono::steady_clock::now() < deadline) continue;
    kill(-child, SIGKILL);
    waitpid(child, &status, 0);
    if (stop.stop_requested()) throw BuildInterrupted("interrupted");
    throw InputError("{} took more than {} s", words[0], limit.count());
  }
  ProgramResult result{status == 0, std::string(most_output_bytes, 0)};
  result.output.resize(
      std::max<ssize_t>(pread(output.number(), result.output.data(), most_output_bytes, 0), 0));
  return result;
}

}  // namespace hone::source
