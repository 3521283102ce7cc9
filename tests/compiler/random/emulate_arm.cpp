#include "tests/compiler/random/emulate_arm.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "runtime/base/error.h"

namespace hone {
namespace {

std::vector<std::string> arm_command() { return {ARM_COMMAND}; }

int status_of(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0)
    waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

char* chars_of(const Tensor& tensor) { return reinterpret_cast<char*>(tensor.bytes().data()); }

}  // namespace

bool can_emulate_arm() { return !arm_command().empty(); }

KernelStatus emulate_arm(const std::string& image, const std::vector<Tensor>& buffers,
                         const std::vector<int64_t>& sizes) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("hone-arm-" + std::to_string(getpid()));
  create_directories(folder);
  std::ofstream(folder / "image") << image;
  std::vector<std::string> command = arm_command();
  command.insert(command.end(), {folder / "image", std::to_string(buffers.size())});
  for (size_t i = 0; i < buffers.size(); ++i) {
    std::ofstream(command.emplace_back(folder / std::to_string(i)))
        .write(chars_of(buffers[i]), std::ssize(buffers[i].bytes()));
  }
  for (const int64_t size : sizes) command.push_back(std::to_string(size));
  const int status = status_of(command);
  for (size_t i = 0; i < buffers.size(); ++i)
    std::ifstream(folder / std::to_string(i))
        .read(chars_of(buffers[i]), std::ssize(buffers[i].bytes()));
  remove_all(folder);
  if (status != 0 && status != 1) throw Error("the emulated kernel crashed");
  return static_cast<KernelStatus>(status);
}

}  // namespace hone
