#include "runners/trial/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "runtime/base/error.h"

namespace hone {
namespace {

constexpr int stop_check_milliseconds = 50;

/// One byte, with room for a descriptor beside it.
struct DescriptorMessage {
  char byte = 0;
  iovec part{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &part,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

/// Repeats a transfer that a signal interrupted. Returns the bytes moved.
template <typename Transfer>
size_t transfer_some(const Transfer& transfer) {
  while (true) {
    const ssize_t count = transfer();
    if (count > 0) return static_cast<size_t>(count);
    if (count == 0 || errno != EINTR) throw ChannelClosed{};
  }
}

}  // namespace

std::pair<int, int> Channel::make_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot make a socket: {}", std::generic_category().message(errno));
  }
  return {ends[0], ends[1]};
}

void Channel::hang_up() const { shutdown(socket_.number(), SHUT_RDWR); }

void Channel::write_bytes(const void* data, size_t size) {
  const auto* bytes = static_cast<const char*>(data);
  for (size_t done = 0; done < size;) {
    done += transfer_some(
        [&] { return send(socket_.number(), bytes + done, size - done, MSG_NOSIGNAL); });
  }
}

void Channel::read_bytes(void* data, size_t size) {
  auto* bytes = static_cast<char*>(data);
  for (size_t done = 0; done < size;) {
    pollfd readable{.fd = socket_.number(), .events = POLLIN};
    while (stop_.stop_possible() && poll(&readable, 1, stop_check_milliseconds) <= 0) {
      if (stop_.stop_requested()) throw ChannelClosed{};
    }
    done += transfer_some([&] { return recv(socket_.number(), bytes + done, size - done, 0); });
  }
}

void Channel::write_descriptor(int descriptor) {
  DescriptorMessage message;
  cmsghdr* control = CMSG_FIRSTHDR(&message.header);
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  control->cmsg_len = CMSG_LEN(sizeof descriptor);
  std::memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
  transfer_some([&] { return sendmsg(socket_.number(), &message.header, MSG_NOSIGNAL); });
}

int Channel::read_descriptor() {
  DescriptorMessage message;
  transfer_some([&] { return recvmsg(socket_.number(), &message.header, MSG_CMSG_CLOEXEC); });
  const cmsghdr* control = CMSG_FIRSTHDR(&message.header);
  if (control == nullptr) throw ChannelClosed{};
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(control), sizeof descriptor);
  return descriptor;
}

}  // namespace hone
