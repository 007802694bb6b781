#include "mqtt/link.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

namespace latchbus::test {
namespace {

sockaddr_in loopback(int port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

void turn_on(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

/// A client's socket and the broker's.
struct Ends {
  Ends() = default;
  Ends(const Ends&) = delete;
  Ends& operator=(const Ends&) = delete;
  ~Ends() { hang_up(); }

  void hang_up() {
    for (int& end : sockets) {
      if (end >= 0) close(std::exchange(end, -1));
    }
  }

  void join(int client, int broker_port) {
    hang_up();
    partial.clear();
    sockets = {client, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    for (const int end : sockets) turn_on(end, IPPROTO_TCP, TCP_NODELAY);
    const sockaddr_in address = loopback(broker_port);
    if (connect(sockets[1], reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      hang_up();
    }
  }

  void pass_from(std::size_t side, bool vanish, const Link::Inspector& inspector = {}) {
    std::array<char, 65536> bytes;
    const ssize_t count = read(sockets.at(side), bytes.data(), bytes.size());
    if (count <= 0) return hang_up();
    bytes_from.at(side) += count;
    if (vanish) return;
    if (inspector) return inspect({bytes.data(), static_cast<std::size_t>(count)}, inspector);
    send(sockets.at(1 - side), bytes.data(), static_cast<std::size_t>(count), MSG_NOSIGNAL);
  }

  void inspect(const std::string& bytes, const Link::Inspector& inspector) {
    partial += bytes;
    for (;;) {
      std::size_t at = 1;
      const std::optional<std::size_t> length = read_length(partial, at);
      if (!length || partial.size() < at + *length) return;
      std::string packet = partial.substr(0, at + *length);
      partial.erase(0, packet.size());
      if (!inspector(packet)) return hang_up();
      send(sockets[1], packet.data(), packet.size(), MSG_NOSIGNAL);
    }
  }

  std::string partial;
  std::array<int, 2> sockets{-1, -1};
  std::array<ssize_t, 2> bytes_from{};
};

}  // namespace

Port::Port() : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  if (bind(socket_, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot take a port");
  }
  turn_on(socket_, SOL_SOCKET, SO_REUSEADDR);
  number_ = ntohs(address.sin_port);
}

Port::~Port() { close(socket_); }

std::optional<std::size_t> read_length(const std::string& bytes, std::size_t& at) {
  std::size_t length = 0;
  for (int shift = 0; at < bytes.size(); shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes[at++]);
    length |= std::size_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return length;
  }
  return std::nullopt;
}

Link::Link(const Port& broker, Inspector inspector) : inspector_(std::move(inspector)) {
  listen(port_.socket(), 8);
  thread_ = std::jthread(
      [this, number = broker.number()](const std::stop_token& stop) { relay(stop, number); });
}

void Link::set(State state) {
  wanted_ = state;
  while (state_ != state) std::this_thread::yield();
}

void Link::relay(const std::stop_token& stop, int broker_port) {
  Ends ends;
  while (!stop.stop_requested()) {
    const State state = wanted_;
    if (state == State::cut) ends.hang_up();
    state_ = state;
    std::array<pollfd, 3> ready{
        {{ends.sockets[0], POLLIN, 0}, {ends.sockets[1], POLLIN, 0}, {port_.socket(), POLLIN, 0}}};
    if (state == State::choked && ends.bytes_from[1] > 65536) ready[1].fd = -1;
    if (state == State::held) ready[0].fd = -1;
    poll(ready.data(), ready.size(), 5);
    if (ready[0].revents != 0) ends.pass_from(0, state == State::silent, inspector_);
    if (ready[1].revents != 0) ends.pass_from(1, state == State::silent || state == State::deaf);
    if (ready[2].revents == 0) continue;
    const int client = accept4(port_.socket(), nullptr, nullptr, SOCK_CLOEXEC);
    if (state == State::cut) {
      close(client);
    } else {
      ends.join(client, broker_port);
    }
  }
}

}  // namespace latchbus::test
