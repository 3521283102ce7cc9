#include "runners/trial/fork_server.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "runtime/base/error.h"
#include "runtime/devices/plugin/plugin.h"

namespace hone {
namespace {

enum class Command : uint8_t { start_worker, end_worker };

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

/// Drops what the parent had open, its locks and other servers' sockets above all, and what it had
/// arranged for signals. Standard error stays, for the C library's last words.
void leave_parent(int socket) {
  std::vector<int> inherited;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : inherited) {
    if (descriptor != socket && descriptor != STDERR_FILENO) close(descriptor);
  }
  // A GPU's driver may print, and must not do so into whatever would take these numbers next.
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO}) {
    if (standard != socket) open("/dev/null", O_RDWR);
  }
  for (int number = 1; number < SIGRTMIN; ++number) {
    std::signal(number, number == SIGINT || number == SIGTERM ? SIG_IGN : SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

// Children leave by `_exit`, since the parent's destructors and buffered output are not theirs.

[[noreturn]] void run_worker(const ForkServer::WorkerMain& worker_main, pid_t server, int socket) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != server) _exit(EXIT_FAILURE);
  try {
    Channel parent(socket);
    worker_main(parent);
  } catch (...) {
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

[[noreturn]] void serve(const ForkServer::WorkerMain& worker_main, int socket) {
  const pid_t self = getpid();
  pid_t worker = -1;
  const auto end_worker = [&] {
    if (worker < 0) return 0;
    kill(worker, SIGKILL);
    return wait_for(std::exchange(worker, -1));
  };
  try {
    leave_parent(socket);
    for (Channel parent(socket);;) {
      Command command{};
      parent.read(command);
      if (command == Command::end_worker) {
        parent.write(end_worker());
        continue;
      }
      const Descriptor worker_socket(parent.read_descriptor());
      worker = fork();
      if (worker == 0) {
        close(socket);
        run_worker(worker_main, self, worker_socket.number());
      }
      parent.write(worker < 0 ? errno : 0);
    }
  } catch (...) {  // The parent has gone.
    end_worker();
  }
  _exit(EXIT_SUCCESS);
}

[[noreturn]] void throw_cannot_fork(int error) {
  throw Error("cannot start a process for trials: {}", std::generic_category().message(error));
}

}  // namespace

ForkServer::ForkServer(const WorkerMain& worker_main) {
  const auto [ours, theirs] = Channel::make_sockets();
  channel_.emplace(ours);
  const Descriptor server_socket(theirs);
  server_ = fork();
  if (server_ < 0) throw_cannot_fork(errno);
  if (server_ == 0) {
    channel_.reset();
    serve(worker_main, theirs);
  }
}

ForkServer::ForkServer(const std::filesystem::path& program) {
  const auto [ours, theirs] = Channel::make_sockets();
  channel_.emplace(ours);
  const Descriptor server_socket(theirs);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs, STDIN_FILENO);
  // Signals wait until the server has arranged to ignore Ctrl-C.
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const std::string name = program;
  std::vector<std::string> words{name};
  for (const Plugin& plugin : Plugin::all()) words.push_back(plugin.file());
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const int error =
      posix_spawn(&server_, name.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw Error("cannot start {}: {}", name, std::generic_category().message(error));
}

void ForkServer::serve_parent(const WorkerMain& worker_main) { serve(worker_main, STDIN_FILENO); }

ForkServer::~ForkServer() {
  channel_->hang_up();
  wait_for(server_);
}

std::unique_ptr<Channel> ForkServer::start_worker() {
  const auto [ours, theirs] = Channel::make_sockets();
  auto worker = std::make_unique<Channel>(ours);
  const Descriptor worker_socket(theirs);
  int error = 0;
  try {
    channel_->write(Command::start_worker);
    channel_->write_descriptor(theirs);
    channel_->read(error);
  } catch (const ChannelClosed&) {
    throw ForkServerLost();
  }
  if (error != 0) throw_cannot_fork(error);
  return worker;
}

int ForkServer::end_worker() {
  int status = 0;
  try {
    channel_->write(Command::end_worker);
    channel_->read(status);
  } catch (const ChannelClosed&) {
    throw ForkServerLost();
  }
  return status;
}

}  // namespace hone
