// A pair of Unix datagram sockets, both polled and with blocking reads.
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "bench_timing/descriptor.hpp"
#include "transports/transports.hpp"

namespace bench {
namespace {

// A datagram must fit in the socket's buffer, which by default is 208 KiB.
constexpr std::size_t kLargestDatagram = 64 * kKiB;

class SocketPort {
 public:
  SocketPort(const Descriptor& socket, Shape shape, int receive_flags)
      : socket_(socket.number()),
        shape_(shape),
        receive_flags_(receive_flags),
        outgoing_(shape.bytes),
        incoming_(shape.bytes) {}

  void send(std::uint64_t number) {
    write_payload(outgoing_.data(), shape_.touched_bytes, number);
    checked(::send(socket_, outgoing_.data(), shape_.bytes, MSG_NOSIGNAL), "send");
  }

  void receive(std::uint64_t number) {
    ssize_t size = 0;
    do {
      size = ::recv(socket_, incoming_.data(), shape_.bytes, receive_flags_);
    } while (size < 0 && errno == EAGAIN);
    require(checked(size, "recv") == std::ssize(incoming_), "the socket gave no whole message");
    check_payload(incoming_.data(), shape_.touched_bytes, number);
  }

 private:
  int socket_;
  Shape shape_;
  int receive_flags_;
  std::vector<std::byte> outgoing_;
  std::vector<std::byte> incoming_;
};

Connect socket_pair(Shape shape, int receive_flags) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  const auto ping = std::make_shared<Descriptor>(ends[0]);
  const auto echo = std::make_shared<Descriptor>(ends[1]);
  return [=](Role role) {
    return make_link<SocketPort>(role == Role::ping ? *ping : *echo, shape, receive_flags);
  };
}

}  // namespace

std::vector<Entrant> socket_entrants(const Shapes& shapes, Traffic traffic) {
  const bool one_way = traffic == Traffic::one_way;
  std::vector<Entrant> entrants;
  for (const Shape shape : shapes) {
    if (shape.bytes > kLargestDatagram) break;
    entrants.push_back({"Unix socket", "socket_polled", shape,
                        copied_trial(one_way ? 5000 : 400, shape),
                        socket_pair(shape, MSG_DONTWAIT)});
    entrants.push_back({"Unix socket", "socket_blocking", shape,
                        copied_trial(one_way ? 5000 : 60, shape), socket_pair(shape, 0)});
  }
  return entrants;
}

}  // namespace bench
