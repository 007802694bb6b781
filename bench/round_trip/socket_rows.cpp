// A Unix socket, both polled and with blocking reads.
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "round_trip/link.hpp"
#include "round_trip/measure.hpp"
#include "round_trip/payload.hpp"
#include "round_trip/rows.hpp"
#include "support/descriptor.hpp"
#include "support/rows.hpp"

namespace bench {
namespace {

class SocketPort {
 public:
  SocketPort(const Descriptor& socket, int receive_flags)
      : socket_(socket.number()), receive_flags_(receive_flags) {}

  void send(std::uint64_t number) {
    write_payload<kBytes>(buffer_.data(), number);
    checked(::send(socket_, buffer_.data(), kBytes, MSG_NOSIGNAL), "send");
  }

  void receive(std::uint64_t number) {
    buffer_.fill({});  // It still holds this number, from `send`.
    while (::recv(socket_, buffer_.data(), kBytes, receive_flags_) != kBytes) {
      require(errno == EAGAIN, "the socket gave no whole message");
    }
    check_payload<kBytes>(buffer_.data(), number);
  }

 private:
  static constexpr std::size_t kBytes = 32;

  int socket_;
  int receive_flags_;
  std::array<std::byte, kBytes> buffer_{};
};

Figures measure_socket(int receive_flags) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  const Descriptor ping(ends[0]);
  const Descriptor echo(ends[1]);
  const auto connect = [&](Role role) {
    return make_link<SocketPort>(role == Role::ping ? ping : echo, receive_flags);
  };
  return measure_round_trips({{.connect = connect}}, kSleepingSchedule);
}

}  // namespace

void add_socket_round_trips(Rows& rows) {
  rows.add("round_trip/socket/32B", [] { return measure_socket(MSG_DONTWAIT); });
  rows.add("round_trip/socket/sleeping", [] { return measure_socket(0); });
}

}  // namespace bench
